#pragma once

void other_jvm_run(long cpu_ms);
