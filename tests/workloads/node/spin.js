// Burns CPU under a known chain of functions. It is steered like the others, by "spin CPU_MS".
"use strict";

function cpuMillis() {
  const usage = process.cpuUsage();
  return (usage.user + usage.system) / 1000;
}

function churn(value) {
  for (let i = 0; i < 200000; i++) {
    value = (Math.imul(value, 31) + i) | 0;
  }
  return value;
}

function spin(millis) {
  let value = 1;
  for (const end = cpuMillis() + millis; cpuMillis() < end; ) {
    value = churn(value);
  }
  return value;
}

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  console.log(`done value=${spin(Number(line.split(" ")[1]))}`);
});
console.log("ready");
