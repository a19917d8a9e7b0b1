/* Which JVM a stored reading or census is of. It holds no pointers, so it can be sent as bytes. */
#pragma once

#include <stdint.h>

#include "daemon/formats/json_stream.h"
#include "daemon/profile/sample.h"
#include "target/run_id.h"

#define JVM_RUN_TEXT_BYTES 256

/* Its texts are printable. One that is not known is empty. */
struct jvm_run {
	struct run_id id;
	u32 pid;
	u64 start_unix_ms;
	char name[COMM_BYTES];
	char main_class[JVM_RUN_TEXT_BYTES], unit[JVM_RUN_TEXT_BYTES],
		container[JVM_RUN_TEXT_BYTES];
};

/* A new object with its members. */
json_t *jvm_run_to_json(const struct jvm_run *run);
/* False if @object lacks any. Other members are passed over. */
bool jvm_run_from_json(const json_t *object, struct jvm_run *out);
/* It borrows @run, and @labels, which it fills in. */
struct profile_origin jvm_run_origin(const struct jvm_run *run, struct label_set *labels);
/* Whether it is running on this host now. */
bool jvm_run_is_alive(const struct jvm_run *run);
/* Writes "pid 7, java com.example.Shop, shop.service". */
void jvm_run_write(FILE *out, const struct jvm_run *run);
