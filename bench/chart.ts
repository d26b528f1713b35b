export interface Row {
  name: string;
  /** The better peer's figure over ours. */
  ratio: number;
  goal: number;
}

const [LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP] = [290, 400, 22, 34];

/** A bar for each row's ratio on a log scale, with a tick at its goal. */
export function chart(rows: readonly Row[]): string {
  const most = Math.max(...rows.flatMap(({ ratio, goal }) => [ratio, goal]), 2);
  const x = (ratio: number): number =>
    Math.round(LABEL_WIDTH + (BAR_WIDTH * Math.log(2 * Math.max(ratio, 0.5))) / Math.log(2 * most));
  const [width, height] = [LABEL_WIDTH + BAR_WIDTH + 60, TOP + rows.length * ROW_HEIGHT + 8];
  const bars = rows.flatMap(({ name, ratio, goal }, index) => {
    const y = TOP + index * ROW_HEIGHT;
    return [
      `<text x="${LABEL_WIDTH - 8}" y="${y + 13}" text-anchor="end">${name}</text>`,
      `<rect x="${LABEL_WIDTH}" y="${y}" width="${x(ratio) - LABEL_WIDTH}" height="16" fill="${ratio >= goal ? "#2f7d5b" : "#c98a2b"}"/>`,
      `<path d="M${x(goal)} ${y - 2}v20" stroke="#222" stroke-width="2"/>`,
      `<text x="${Math.max(x(ratio), x(goal)) + 6}" y="${y + 13}">${ratio.toFixed(ratio < 2 ? 2 : 1)}x</text>`,
    ];
  });
  const title = "Times better than the better peer, on a log scale. A tick marks the goal.";
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" font-family="sans-serif" font-size="13">
<title>${title}</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="20" font-weight="bold">${title}</text>
${bars.join("\n")}
</svg>
`;
}
