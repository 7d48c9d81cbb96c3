// Records in releases/ what this version stores, and the programs of its manual in place of the last release's.

import { globSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { VERSION } from "../../cli/version.ts";
import { root } from "../support/environment.ts";
import { manualPrograms } from "../support/readme.ts";
import { writeSamples } from "./stored-samples.ts";

const folder = join(root, "tests/package/releases");
const samples = Object.entries(writeSamples()).map(([name, sample]) =>
  `  "${name}": ${JSON.stringify(sample)}`
);
writeFileSync(join(folder, `${VERSION}.json`), `{\n${samples.join(",\n")}\n}\n`, { flag: "wx" });

for (const name of globSync("*.md", { cwd: folder })) rmSync(join(folder, name));
const blocks = manualPrograms().map(({ page, line, text }) =>
  `## ${page}:${line}\n\n\`\`\`ts\n${text}\`\`\`\n`
);
writeFileSync(join(folder, `${VERSION}.md`), blocks.join("\n"));
