import { useState } from "preact/hooks";
import type { UsageSeries } from "../../wiring/view/types.js";
import { dateTime, dollars, percent, tokens } from "./format.js";
import { useLoaded } from "./live.js";
import { Empty, Problem, Section } from "./parts.js";
import { request } from "./request.js";

const HOUR_MS = 3_600_000;
const RANGES = { hour: HOUR_MS, "24 hours": 24 * HOUR_MS, "7 days": 168 * HOUR_MS, "30 days": 720 * HOUR_MS };
const FORMATS = { tokens, cost: dollars };

function Bars({ points, of }: Pick<UsageSeries, "points"> & { of: keyof typeof FORMATS }) {
  const format = FORMATS[of];
  const values = points.map((point) => point[of]);
  const [total, peak] = [values.reduce((sum, value) => sum + value, 0), Math.max(...values)];
  return (
    <figure class="card chart">
      <figcaption>
        <span class="grow">
          <b>{format(total)}</b> {of}
        </span>
        <span class="dim">peak {format(peak)}</span>
      </figcaption>
      <div class={`bars ${of}`}>
        {points.map((point) => (
          <div key={point.at} title={`${dateTime(point.at)}: ${format(point[of])}`}>
            {point[of] > 0 && <div style={{ height: percent(point[of], peak) }} />}
          </div>
        ))}
      </div>
      <div class="axis dim">
        <span>{points[0] && dateTime(points[0].at)}</span>
        <span>now</span>
      </div>
    </figure>
  );
}

export function UsageChart() {
  const [rangeMs, setRangeMs] = useState(RANGES["24 hours"]);
  const { data, error } = useLoaded(() => request("GET usage", { spanMs: rangeMs }), [rangeMs], "agents");
  const choice = (
    <select aria-label="Range" value={rangeMs} onChange={(event) => setRangeMs(Number(event.currentTarget.value))}>
      {Object.entries(RANGES).map(([name, ms]) => (
        <option key={name} value={ms}>
          Last {name}
        </option>
      ))}
    </select>
  );
  return (
    <Section title="Usage" note="of children and actors" tools={choice}>
      <Problem message={error} />
      {data?.points.some((point) => point.tokens > 0) ? (
        <div class="columns">
          <Bars points={data.points} of="tokens" />
          <Bars points={data.points} of="cost" />
        </div>
      ) : (
        !error && <Empty>{data ? "No child or actor used a model in this range." : "Loading…"}</Empty>
      )}
    </Section>
  );
}
