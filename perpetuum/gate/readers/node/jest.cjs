// Reads Jest where it adds up each file's results. A reporter on the command line would replace the owner's.
"use strict";
const Module = require("module");

const OUTCOMES = { passed: "P", failed: "F" };

module.exports = (record) => {
  record.leaveEnvironment();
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
