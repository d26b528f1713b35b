/** The median of each contestant. The first third of the rounds warm up, and who goes first rotates. */
export async function inTurns(
  contestants: number,
  rounds: number,
  sample: (contestant: number) => Promise<number>,
): Promise<number[]> {
  const samples = Array.from({ length: contestants }, (): number[] => []);
  for (let round = -Math.ceil(rounds / 3); round < rounds; round++) {
    for (const turn of samples.keys()) {
      const contestant = (turn + Math.abs(round)) % contestants;
      const value = await sample(contestant);
      if (round >= 0) samples[contestant]?.push(value);
    }
  }
  return samples.map((values) => values.sort((a, b) => a - b)[values.length >> 1] as number);
}

export function figure(value: number): string {
  return Number.isFinite(value) ? value.toFixed(value < 1 ? 2 : value < 100 ? 1 : 0) : "fails";
}
