// Reads Jest where it adds up each file's results. A reporter on the command line would replace the owner's.
"use strict";
const fs = require("fs");
const Module = require("module");
const path = require("path");

const OUTCOMES = { passed: "P", failed: "F" };

// Files named on the command line would add to the owner's. Jest 30 wants paths from a filter, and older ones objects.
function narrow(record) {
  const selection = !process.argv.some((word) => word.startsWith("--filter")) && record.takeSelection();
  if (!selection) return;
  const filtered = [...selection.files, ...selection.files.map((test) => ({ test }))];
  const filter = path.join(record.scratch, "jest-filter.cjs");
  fs.writeFileSync(filter, `module.exports = async () => (${JSON.stringify({ filtered })});`);
  record.addOption(`--filter=${filter}`);
  record.addOption("--passWithNoTests");
  record.askForTitles(selection.titles);
}

module.exports = (record) => {
  record.leaveEnvironment();
  narrow(record);
  let filesRun = 0;
  const hear = (all, result) => {
    const file = result.testFilePath;
    if (result.testExecError && !result.testResults.length) record.add([file], "E", result.testExecError.message);
    for (const test of result.testResults) {
      const outcome = test.failing && test.status === "passed" ? "S" : OUTCOMES[test.status] || "S";
      const message = (test.failureMessages[0] || "").split(/\n +at /)[0];
      record.add([file, ...test.ancestorTitles, test.title], outcome, message);
    }
    record.stoppedEarly = ++filesRun < all.numTotalTestSuites;
  };

  const load = Module._load;
  Module._load = function (request, parent) {
    const loaded = load.apply(this, arguments);
    if (request !== "@jest/test-result" || !/@jest.core./.test(parent.filename)) return loaded;
    const addResult = (all, result) => {
      hear(all, result);
      return loaded.addResult(all, result);
    };
    return Object.create(loaded, { addResult: { value: addResult } });
  };
  process.on("exit", () => filesRun && record.save());
};
