/* A libjvm.so that passes itself off as HotSpot. */
#include "forged_jvm.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "tests/unit/support/forgeries.h"

#define X(name) u64 gHotSpotVM##name;
MOCK_EXPORTS(X)
#undef X

static struct mock_jvm *mock;

void forged_jvm_start(const char *name)
{
	mock = mmap(NULL, sizeof(*mock), PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mock == MAP_FAILED)
		abort();
	forgery_build(mock, name);
#define X(name) gHotSpotVM##name = mock->library->exports.name;
	MOCK_EXPORTS(X)
#undef X
}

void forged_jvm_call(long argument, void (*function)(long))
{
	((typeof(forged_jvm_call) *)mock->code.blobs[BLOB_CALLEE].code)(argument, function);
}
