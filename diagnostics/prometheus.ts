import { type Counter, isGauge } from "./counters.ts";

/** `rdma_port_xmit_data_bytes_total`, `rdma_hw_out_of_buffer_total`, `rdma_hw_active_qps`. */
function metricName(counter: Counter): string {
  const words = counter.name.replace(/([a-z\d])([A-Z])/g, "$1_$2").toLowerCase().replace(/[^a-z\d]+/g, "_");
  const stem = counter.group === "port" ? `port_${words.replace(/^port_/, "")}` : `hw_${words}`;
  const unit = counter.unit === "bytes" && !stem.endsWith("_bytes") ? "_bytes" : "";
  return `rdma_${stem}${unit}${isGauge(counter) ? "" : "_total"}`;
}

function escapeHelp(text: string): string {
  return text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");
}

function labels({ device, port }: Counter): string {
  const name = escapeHelp(device).replaceAll('"', '\\"');
  return port === undefined ? `{device="${name}"}` : `{device="${name}",port="${port}"}`;
}

/**
 * Counters in Prometheus' text format, with every digit of each value. Those without a value are left out.
 *
 * @example
 * ```ts
 * import { formatPrometheus, readCounters } from "rdmakit";
 *
 * console.log(formatPrometheus(readCounters()));
 * ```
 */
export function formatPrometheus(counters: readonly Counter[]): string {
  // The format wants all samples of a metric together, and refuses the whole text if a series comes twice.
  const metrics = Map.groupBy(counters.filter(({ value }) => value !== undefined), metricName);
  return [...metrics].flatMap(([name, samples]) => {
    const [first] = samples;
    return [
      `# HELP ${name} The ${first.group} counter ${escapeHelp(first.name)}${
        first.unit ? ", in bytes" : ""
      }.\n`,
      `# TYPE ${name} ${isGauge(first) ? "gauge" : "counter"}\n`,
      ...[...Map.groupBy(samples, labels)].map(([series, [{ value }]]) => `${name}${series} ${value}\n`),
    ];
  }).join("");
}
