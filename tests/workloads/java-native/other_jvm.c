/* A libjvm.so that is not HotSpot. */
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "other_jvm.h"

/* Most of the time is spent in the kernel. */
void other_jvm_run(long cpu_ms)
{
	static char buffer[1 << 16];
	int zeros = open("/dev/zero", O_RDONLY);

	for (clock_t end = clock() + cpu_ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		if (read(zeros, buffer, sizeof(buffer)) < 0)
			abort();
	close(zeros);
}
