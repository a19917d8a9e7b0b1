/* Built twice, as look-alikes whose one static function differs in name and in frame size. */
#include "burn.h"

#ifndef WORK
#define WORK work
#define FRAME_BYTES 400
#endif

static KEEP_FRAME void WORK(void)
{
	char frame[FRAME_BYTES];

	__asm__ volatile("" : : "r"(frame) : "memory");
	burn_a_little();
}

void plugin_run(long cpu_ms)
{
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
		WORK();
}
