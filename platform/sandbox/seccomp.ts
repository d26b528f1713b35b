// The system calls that a confined command may not make, as a classic BPF program: see seccomp(2).
import { constants } from "node:os";

/** The numbers are those of the kernel's audit.h and unistd.h. */
const ARCHITECTURES = {
  x64: { id: 0xc000003e, socket: 41, socketpair: 53, ioctl: 16, clone: 56, unshare: 272, keyring: [248, 249, 250] },
  arm64: { id: 0xc00000b7, socket: 198, socketpair: 199, ioctl: 29, clone: 220, unshare: 97, keyring: [217, 218, 219] },
};
const [IO_URING_SETUP, CLONE3, FIRST_X32_CALL] = [425, 435, 0x40000000];
const [AF_INET, AF_INET6, AF_NETLINK] = [2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCK_TYPE_MASK] = [1, 5, 0xf];
const [TIOCSTI, TIOCLINUX, CLONE_NEWUSER] = [0x5412, 0x541c, 0x10000000];
/** Offsets in `struct seccomp_data`. Those of the arguments are of their lower halves. */
const [CALL, ARCHITECTURE, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];
const [LOAD, AND, RETURN, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT] = [0x20, 0x54, 0x06, 0x15, 0x35, 0x45];

type Code = [operation: number, skipIfTrue: number, skipIfFalse: number, value: number][];

const step = (operation: number, value: number): Code => [[operation, 0, 0, value]];
const when = (test: number, value: number, body: Code): Code => [[test, 0, body.length, value], ...body];
const whenAny = (values: number[], body: Code): Code => values.flatMap((value) => when(IF_EQUAL, value, body));
const ALLOW = step(RETURN, 0x7fff0000);
const REFUSE = step(RETURN, 0x50000 | constants.errno.EPERM);
const UNKNOWN_CALL = step(RETURN, 0x50000 | constants.errno.ENOSYS);

/** Undefined on an architecture whose call numbers are not listed. */
export function seccompFilter(architecture: string): Buffer | undefined {
  const calls = ARCHITECTURES[architecture as keyof typeof ARCHITECTURES];
  if (!calls) return undefined;
  const code: Code = [
    // Another ABI, such as 32-bit x86, has other numbers for the same calls.
    ...step(LOAD, ARCHITECTURE),
    [IF_EQUAL, 1, 0, calls.id],
    ...UNKNOWN_CALL,
    ...step(LOAD, CALL),
    ...when(IF_AT_LEAST, FIRST_X32_CALL, UNKNOWN_CALL),
    // A filter cannot see the arguments of these two. Programs fall back to older calls.
    ...whenAny([IO_URING_SETUP, CLONE3], UNKNOWN_CALL),
    ...whenAny(calls.keyring, REFUSE),
    // Only these families are bound to the network namespace.
    ...whenAny(
      [calls.socket],
      [...step(LOAD, FIRST_ARGUMENT), ...whenAny([AF_INET, AF_INET6, AF_NETLINK], ALLOW), ...REFUSE],
    ),
    // One end of a datagram pair could send to any socket by its path.
    ...whenAny(
      [calls.socketpair],
      [
        ...step(LOAD, SECOND_ARGUMENT),
        ...step(AND, SOCK_TYPE_MASK),
        ...whenAny([SOCK_STREAM, SOCK_SEQPACKET], ALLOW),
        ...REFUSE,
      ],
    ),
    // These requests type into a terminal.
    ...whenAny([calls.ioctl], [...step(LOAD, SECOND_ARGUMENT), ...whenAny([TIOCSTI, TIOCLINUX], REFUSE), ...ALLOW]),
    // In a user namespace of its own, a command could drop the mounts that keep folders from being renamed.
    ...whenAny(
      [calls.clone, calls.unshare],
      [...step(LOAD, FIRST_ARGUMENT), ...when(IF_ANY_BIT, CLONE_NEWUSER, REFUSE), ...ALLOW],
    ),
    ...ALLOW,
  ];
  const words = code.flatMap(([operation, ifTrue, ifFalse, value]) => [
    operation | (ifTrue << 16) | (ifFalse << 24),
    value,
  ]);
  return Buffer.from(Uint32Array.from(words).buffer);
}
