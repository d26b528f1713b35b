import { defineConfig } from "vitest/config";

/** These take several seconds each, mostly for processes or large inputs. `npm test` leaves them to `test:all`. */
const SLOW = [
  "e2e/{any-system,core-reference,docs,full-disk,full-workspace,large-inputs,limits,odd-shapes,peers}",
  "host/config/config-reload",
  "host/gate/{answers,approved-results,submitter}",
  "host/journal/{handed-data,journal}",
  "host/mcp-server/{server,workspace}",
  "host/pi-extension/{agents-in-pi,file-hooks,handoff,hooks,peers,prewalk,safeguards}",
  "host/python/hosts",
  "host/recovery/{crash,takeover,undo-commands}",
  "host/remote/{approvals,hosts,runs,security,takeover,view,worker}",
  "host/render/views",
  "host/runs/{stale-read,started}",
  "host/ui/{agents,page,questions,runs}",
  "kernel/{check-errors,formats,large-values,native,native-programs,offload,runaway}",
  "kernel/python/{guest,runaway,sandbox}",
  "platform/{checkout,liveness,write-locks,sandbox/lifetime,sandbox/limits}",
  "providers/actors/{authority,events,pi-session}",
  "providers/agents/{commands,deadline,git,lifecycle,recipes,recovery,reference,resume}",
  "providers/components/*",
  "providers/durable/*",
  "providers/mcp/{config,http,messages,oauth,stdio}",
  "providers/memory/{search,sources}",
  "providers/mesh/{crashes,directory,messages}",
  "providers/pi/{file-contents,file-faults,file-identity,search,search-rules}",
  "providers/runners/*",
  "providers/schema/*",
  "providers/{store/store,tasks}",
].map((name) => `test/${name}.test.ts`);

const timeouts = { testTimeout: 30_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    globalSetup: "test/support/build-if-stale.ts",
    projects: [
      {
        test: {
          ...timeouts,
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: ["test/fixtures/**", ...SLOW],
          maxWorkers: "100%",
        },
      },
      { test: { ...timeouts, name: "slow", include: SLOW, sequence: { groupOrder: 1 } } },
    ],
  },
});
