// One process runs all of these, because starting a runtime under emulation costs more than most of them.
import "./suites/transfers.ts";
import "./suites/limits.ts";
import "./suites/iwarp.ts";
import "./suites/setup.ts";
import "./suites/shared-queues.ts";
import "./suites/addresses.ts";
import "./suites/datagrams.ts";
import "./suites/stock.ts";
import "./suites/programs.ts";
import "./suites/leaks.ts";
