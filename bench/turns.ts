/** The median of each contestant. By default a third as many rounds warm up first. Who goes first rotates. */
export async function inTurns(
  contestants: number,
  rounds: number,
  sample: (contestant: number) => Promise<number>,
  warmUpRounds = Math.ceil(rounds / 3),
): Promise<number[]> {
  const samples = Array.from({ length: contestants }, (): number[] => []);
  for (let round = -warmUpRounds; round < rounds; round++) {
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
