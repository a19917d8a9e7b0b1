// Keeps blocks from each form of new, and catches what a hopeless new throws.
#include <cstdint>
#include <cstdlib>
#include <new>

extern "C" {
#include "commands.h"
}
#include "keep_frame.h"

static void *volatile sink;
static const std::align_val_t alignment{ 256 };

static KEEP_FRAME void keep_new(long count, long size)
{
	for (long i = 0; i < count; i++)
		sink = operator new(size);
}

static KEEP_FRAME void keep_new_array(long count, long size)
{
	for (long i = 0; i < count; i++)
		sink = operator new[](size);
}

static KEEP_FRAME void keep_new_nothrow(long count, long size)
{
	for (long i = 0; i < count; i++)
		sink = operator new(size, std::nothrow);
}

static KEEP_FRAME void keep_new_aligned(long count, long size)
{
	for (long i = 0; i < count; i++)
		sink = operator new(size, alignment);
}

static KEEP_FRAME void tidy_delete(long count, long size)
{
	for (long i = 0; i < count; i++) {
		operator delete(sink = operator new(size));
		operator delete(sink = operator new(size + 16), size + 16);
		operator delete[](sink = operator new[](size + 64));
		operator delete[](sink = operator new[](size + 128, std::nothrow), std::nothrow);
		operator delete(sink = operator new(size + 512, alignment), alignment);
	}
}

static KEEP_FRAME void keep_after_throw(long count, long size)
{
	for (long i = 0; i < count; i++) {
		try {
			sink = operator new(PTRDIFF_MAX - size);
			abort();
		} catch (const std::bad_alloc &) {
			sink = operator new(size);
		}
	}
}

int main(int argc, char **argv)
{
	static const command commands[] = {
		{ "keep_new", keep_new },
		{ "keep_new_array", keep_new_array },
		{ "keep_new_nothrow", keep_new_nothrow },
		{ "keep_new_aligned", keep_new_aligned },
		{ "keep_after_throw", keep_after_throw },
		{ "tidy_delete", tidy_delete },
		{},
	};

	return commands_serve(commands, argc, argv);
}
