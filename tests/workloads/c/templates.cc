// Burns CPU time under C++ names, and then in throwing exceptions.
#include <stdexcept>

#include "burn.h"

namespace store
{
template <typename Key, int Size> struct Table {
	KEEP_FRAME void operator()(const Key &) const
	{
		burn_a_little();
	}
};

namespace
{
struct Scan {
	KEEP_FRAME explicit Scan(long cpu_ms)
	{
		for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
			Table<unsigned long, 8>()(1);
	}
};
} // namespace

KEEP_FRAME void fail()
{
	throw std::runtime_error("no such key");
}

KEEP_FRAME void retry(long cpu_ms)
{
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;) {
		try {
			fail();
		} catch (const std::exception &) {
		}
	}
}
} // namespace store

int main()
{
	store::Scan scan(150);
	store::retry(300);
}
