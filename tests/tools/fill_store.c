/*
 * Usage: fill_store STORE PROFILE START COUNT WINDOW INTERVAL SAMPLES [tend]
 *
 * Makes history faster than time passes: COUNT windows from the time START on, each with SAMPLES
 * drawn at random from PROFILE. With "tend", the store is tended as the daemon would have done.
 */
#include <err.h>
#include <stdint.h>

#include "common/clock.h"
#include "common/moment.h"
#include "common/values.h"
#include "daemon/formats/input.h"
#include "daemon/store/upkeep.h"

#define UPKEEP_PERIOD_NS (60 * NS_PER_S)

/* Systematic sampling would be smoother than a real window, so each sample is drawn on its own. */
struct draw {
	VEC(u32) owners; /* for each unit of the profile's weight, the index of its sample */
	u32 *counts;
	size_t next;
};

static bool keep_drawn(struct profile_sample *sample, void *context)
{
	struct draw *draw = context;

	sample->value = sample->count = draw->counts[draw->next];
	draw->counts[draw->next++] = 0;
	return sample->value;
}

static struct profile *draw_window(const struct profile *source, struct draw *draw, u64 samples)
{
	struct profile *window = profile_new(EVENT_CPU);

	for (u64 i = 0; i < samples; i++)
		draw->counts[draw->owners.items[random() % draw->owners.count]]++;
	draw->next = 0;
	profile_merge_some(window, source, keep_drawn, draw);
	return window;
}

int main(int argc, char **argv)
{
	struct upkeep upkeep = { .max_bytes = INT64_MAX, .max_age_ns = INT64_MAX };
	u64 time_ns, window_ns, period_ns;
	const struct profile_sample *sample;
	struct store_writer *writer;
	struct draw draw = { 0 };
	struct profile *source;
	struct error err;

	if (argc < 8)
		errx(2,
		     "usage: fill_store STORE PROFILE START COUNT WINDOW INTERVAL SAMPLES [tend]");
	if (writer_open(argv[1], &writer, &err) < 0 ||
	    input_read(argv[2], &(struct input_options){ 0 }, &source, &err) < 0 ||
	    moment_parse("START", argv[3], clock_ns(CLOCK_REALTIME), &time_ns, &err) < 0 ||
	    value_duration("WINDOW", argv[5], 0, &window_ns, &err) < 0 ||
	    value_duration("INTERVAL", argv[6], 0, &period_ns, &err) < 0)
		errx(1, "%s", err.text);
	for (u32 i = 0; (sample = profile_sample(source, i)); i++)
		for (u64 unit = 0; unit < sample->value; unit++)
			vec_push(&draw.owners, i);
	if (!draw.owners.count)
		errx(1, "%s has no samples", argv[2]);
	draw.counts = xcalloc(draw.owners.count, sizeof(*draw.counts));

	for (long left = atol(argv[4]); left > 0; left--) {
		SCOPED(profile) struct profile *window = draw_window(source, &draw, atol(argv[7]));

		*profile_info(window) = (struct profile_info){ EVENT_CPU, "all processes", time_ns,
							       window_ns, .period_ns = period_ns };
		writer_add(writer, window, 0);
		time_ns += window_ns;

		int result = writer_flush(writer, &err);

		if (result == 0 && argc > 8 && time_ns % UPKEEP_PERIOD_NS < window_ns)
			while ((result = upkeep_run(&upkeep, writer, time_ns, UINT64_MAX, &err)) >
			       0)
				continue;
		if (result < 0)
			errx(1, "%s", err.text);
	}
	vec_free(&draw.owners);
	free(draw.counts);
	return 0;
}
