#include "symbolizer/hotspot/estimate_x86.h"

#include "symbolizer/x86/machine.h"

#define MAX_INSTRUCTION_BYTES 15
#define MAX_STEPS 600
#define MAX_SLOW_PATH_STEPS 32
#define MAX_LOOPS 16

static struct instruction read_instruction(const struct recorded_code *code, u64 address)
{
	u8 bytes[MAX_INSTRUCTION_BYTES];
	size_t size = address < code->size ? MIN(code->size - address, sizeof(bytes)) : 0;

	return machine_skim(
		bytes, nearby_read_some(code->memory, code->begin + address, bytes, size), address);
}

/* A slow path saves some registers and makes its call, without another branch. */
static bool follow_slow_path(const struct recorded_code *code, u64 *address)
{
	for (int i = 0; i < MAX_SLOW_PATH_STEPS; i++) {
		struct instruction step = read_instruction(code, *address);

		*address = step.flow == FLOW_JUMP ? step.target : *address + step.length;
		if (step.flow == FLOW_CALL)
			return code->has_record(code->context, *address);
		if (step.flow != FLOW_NEXT && step.flow != FLOW_PADDING && step.flow != FLOW_JUMP)
			break;
	}
	return false;
}

/* Each loop is gone round once, and then left. Returns whether this is the first time. */
static bool enter_loop(u64 loops[MAX_LOOPS], u64 branch)
{
	for (int i = 0; i < MAX_LOOPS && loops[i] != branch; i++) {
		if (!loops[i]) {
			loops[i] = branch;
			return true;
		}
	}
	return false;
}

enum estimate estimate_position(const struct recorded_code *code, u64 *address)
{
	u64 loops[MAX_LOOPS] = { 0 }, at = *address;

	for (int i = 0; i < MAX_STEPS; i++) {
		if (code->has_record(code->context, at)) {
			*address = at;
			return ESTIMATE_FOUND;
		}

		struct instruction step = read_instruction(code, at);
		u64 side = step.target;
		/* Blocks are laid out so that the likely one follows, but for a loop's. */
		bool is_taken =
			step.flow == FLOW_JUMP ||
			(step.flow == FLOW_BRANCH && step.target <= at && enter_loop(loops, at));

		if (step.flow == FLOW_RETURN && !loops[0])
			return ESTIMATE_RETURNS;
		if (step.flow == FLOW_RETURN || step.flow == FLOW_STOP ||
		    step.flow == FLOW_INDIRECT_JUMP)
			break;
		if (step.flow == FLOW_BRANCH && step.target > at && follow_slow_path(code, &side)) {
			*address = side;
			return ESTIMATE_FOUND;
		}
		at = is_taken ? step.target : at + step.length;
	}
	return ESTIMATE_UNKNOWN;
}
