// Reads `node --test`. Each file runs in a process of its own, which sends its events to the first one.
// They are heard as they are packed: adding a reporter would replace the one that the owner sees.
"use strict";
const { DefaultSerializer, deserialize } = require("v8");

// By now the error has been packed by itself, behind a byte that says how.
function messageOf(error) {
  try {
    const { properties } = deserialize(error.subarray(1));
    return properties.message.value;
  } catch (unknownForm) {
    return error && error.message;
  }
}

module.exports = (record) => {
  const file = require("fs").realpathSync(process.argv[1]);
  const selection = record.takeSelection();
  if (selection && !selection.files.includes(file)) process.exit(0);
  record.leaveEnvironment();
  record.run = String(process.ppid);
  record.add([file], "E", "It was ended before its tests were.");
  record.save();
  record.tests = [];

  const titles = [];
  const countAtStart = [];
  const hear = ({ type, data }) => {
    if (type === "test:start") {
      titles.splice(data.nesting, Infinity, data.name);
      countAtStart[data.nesting] = record.tests.length;
    } else if (type === "test:pass" || type === "test:fail") {
      const name = [file, ...titles.slice(0, data.nesting), data.name];
      const { error, type: kind } = data.details || {};
      const message = messageOf(error);
      const isSkipped = [data.skip, data.todo, data.expectFailure].some((mark) => mark !== undefined && mark !== false);
      if (kind !== "suite") record.add(name, isSkipped ? "S" : type === "test:pass" ? "P" : "F", message);
      else if (type === "test:fail" && record.tests.length === countAtStart[data.nesting]) record.add(name, "E", message);
    }
  };

  const { writeValue } = DefaultSerializer.prototype;
  DefaultSerializer.prototype.writeValue = function (value) {
    if (value && typeof value.type === "string" && value.data) hear(value);
    return writeValue.call(this, value);
  };

  let crash;
  process.on("uncaughtExceptionMonitor", (error) => (crash = error));
  process.on("exit", (status) => {
    // Node counts a script that declares no test as one test.
    const isScript = !process.moduleLoadList.includes("NativeModule test");
    if (!record.tests.length && (status || isScript)) record.add([file], status ? "E" : "P", crash);
    record.save();
  });
};

// In the first process, which hands its options on to the others.
module.exports.askForTitles = (record) => {
  const selection = record.takeSelection();
  if (!selection || process.execArgv.some((word) => word.startsWith("--test-name-pattern"))) return;
  const outermost = selection.titles.map((each) => each[0]);
  if (outermost.length) process.execArgv.push(`--test-name-pattern=^(${outermost.join("|")})$`);
};
