// Every node that a check starts loads this first. In a test runner, it starts that runner's reader.
"use strict";
const fs = require("fs");
const path = require("path");

const RUNNERS = {
  jest: /\/(\.bin\/jest|jest(-cli)?\/bin\/jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/,
  vitest: /\/(\.bin\/vitest|vitest\/vitest\.mjs)$/,
  mocha: /\/(\.bin\/_?mocha|mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli(\.js)?))$/,
};

const OPTION_FOR_PYTEST = /'--junitxml=[^']*PYTEST_CURRENT_TEST[^']*' ?/;

// One run of a test runner, in the form that recorded.py reads.
class Record {
  constructor(scratch, option) {
    Object.assign(this, { scratch, option, run: String(process.pid), tests: [], stoppedEarly: false });
    this.file = path.join(scratch, "records", `${Date.now()}-${process.ppid}-${process.pid}`);
    // A test may replace these.
    Object.assign(this, { write: fs.writeFileSync, rename: fs.renameSync, stringify: JSON.stringify });
  }

  add(parts, outcome, message) {
    const text = String(message || "").replace(/\x1b\[[\d;]*m/g, "");
    this.tests.push([parts.filter(Boolean).join("::"), outcome, text.trim().slice(0, 2000)]);
  }

  save() {
    const { write, rename, stringify } = this;
    try {
      write(this.file, stringify({ run: this.run, tests: this.tests, stopped_early: this.stoppedEarly }));
      rename(this.file, `${this.file}.json`);
    } catch (error) {
      // The check has ended, or may not write here. Then its tests are not counted.
    }
  }

  // What selection.py asks for, if anything: files, and the titles of tests or suites unless a whole file is wanted.
  takeSelection() {
    const asked = path.join(this.scratch, "selection");
    if (!fs.existsSync(asked)) return undefined;
    const wanted = JSON.parse(fs.readFileSync(asked, "utf8"));
    fs.writeFileSync(path.join(this.scratch, "narrowed"), "");
    const lists = Object.values(wanted);
    const names = lists.every((list) => list.length) ? lists.flat() : [];
    const escaped = names.map((name) => name.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
    return { files: Object.keys(wanted), titles: escaped.map((name) => name.split("::")) };
  }

  // For Jest and Vitest, which take the same option. The owner's own pattern stays.
  askForTitles(titles) {
    if (!titles.length || process.argv.some((word) => /^(-t|--test-?name-?pattern)/i.test(word))) return;
    this.addOption(`--testNamePattern=(^| )(${titles.map((each) => each[each.length - 1]).join("|")})( |$)`);
  }

  addOption(option) {
    const end = process.argv.indexOf("--");
    process.argv.splice(end < 0 ? process.argv.length : end, 0, option);
  }

  wasSavedByChild() {
    return fs.readdirSync(path.dirname(this.file)).some((name) => name.split("-")[1] === String(process.pid));
  }

  // The tests, and any runner that they start, see the environment as it would be without us.
  leaveEnvironment() {
    const ours = [
      ["NODE_OPTIONS", " ", this.option],
      ["PATH", path.delimiter, path.join(this.scratch, "bin")],
      ["PYTHONPATH", path.delimiter, this.scratch],
    ];
    for (const [name, separator, entry] of ours) {
      const padded = separator + (process.env[name] || "") + separator;
      const rest = padded.split(separator + entry + separator).join(separator).slice(1, -1);
      if (rest) process.env[name] = rest;
      else delete process.env[name];
    }
    process.env.PYTEST_ADDOPTS = (process.env.PYTEST_ADDOPTS || "").replace(OPTION_FOR_PYTEST, "");
  }
}

module.exports = (scratch, option) => {
  if (process.env.PYTEST_CURRENT_TEST || !require("worker_threads").isMainThread) return;
  const isTestFile = process.env.NODE_TEST_CONTEXT === "child-v8";
  const runner = isTestFile ? "node_test" : Object.keys(RUNNERS).find((name) => RUNNERS[name].test(process.argv[1]));
  // The shim for node has taken the shims off PATH to find the real one, and npm is yet to start the runner.
  const shims = path.join(scratch, "bin");
  const { PATH } = process.env;
  if (PATH && !PATH.includes(shims)) process.env.PATH = shims + path.delimiter + PATH;
  if (runner) require(`./${runner}.cjs`)(new Record(scratch, option));
  else if (process.execArgv.includes("--test")) require("./node_test.cjs").askForTitles(new Record(scratch, option));
};
