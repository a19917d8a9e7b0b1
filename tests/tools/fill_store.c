/*
 * Usage: fill_store STORE PROFILE START COUNT WINDOW INTERVAL SAMPLES [tend] [untimed] [services=N]
 *
 * Makes history faster than time passes: COUNT windows from the time START on, each with SAMPLES
 * drawn at random from PROFILE and spaced evenly. PROFILE's pauses repeat through that time. With
 * "tend", the store is tended as the daemon would have done. "untimed" windows have no times.
 * With "services", the samples and pauses are dealt out to N made-up JVMs, whose memory is read
 * once a minute.
 */
#include <err.h>
#include <stdint.h>

#include "common/clock.h"
#include "common/moment.h"
#include "common/values.h"
#include "daemon/formats/input.h"
#include "daemon/store/upkeep.h"
#include "daemon/store/window_times.h"

#define UPKEEP_PERIOD_NS (60 * NS_PER_S)
#define FIRST_PID 1000

/* For each unit of a profile's weight, its sample. */
typedef VEC(const struct profile_sample *) urn;

static bool has_word(char **words, const char *word)
{
	return text_is_among(word, (const char *const *)words);
}

typedef VEC(struct jvm_run) run_list;

static run_list make_up_jvms(char **words)
{
	run_list jvms = { 0 };
	long count = 0;

	for (; *words; words++)
		if (text_starts_with(*words, "services="))
			count = atol(*words + strlen("services="));
	for (u32 i = 0; i < count; i++) {
		struct jvm_run run = { .pid = FIRST_PID + i, .name = "java" };

		snprintf(run.id.text, sizeof(run.id.text), "%u-0", i);
		snprintf(run.unit, sizeof(run.unit), "service%u.service", i);
		snprintf(run.main_class, sizeof(run.main_class), "com.example.Main%u", i);
		vec_push(&jvms, run);
	}
	return jvms;
}

static struct profile_origin draw_jvm(const run_list *jvms, struct label_set *labels)
{
	return jvm_run_origin(&jvms->items[random() % jvms->count], labels);
}

static void read_memory(struct store_writer *writer, const run_list *jvms, u64 unix_ns)
{
	SCOPED(series_set) struct series_set readings = { 0 };

	vec_for_each(run, jvms) {
		struct reading reading = { { [FIGURE_UNIX_MS] = unix_ns / NS_PER_MS,
					     [FIGURE_AGE_MS] = unix_ns / NS_PER_MS } };

		for (int part = 0; part < RESIDENT_PART_COUNT; part++) {
			reading.figures[part] = (100 << 20) + random() % 64 * 4096;
			reading.figures[FIGURE_RESIDENT] += reading.figures[part];
		}
		series_set_add(&readings, run, &reading);
	}
	writer_add_readings(writer, &readings);
}

static void add_pause(struct profile *window, struct pause pause, const run_list *jvms)
{
	struct pause_source source = *pause.source;
	struct label_set labels;

	if (jvms->count) {
		source.pid = draw_jvm(jvms, &labels).pid;
		source.labels = &labels;
	}
	pause.source = &source;
	pauses_add(profile_pauses(window), PAUSE_SAFEPOINT, pause);
}

static void repeat_pauses(struct profile *window, const struct profile *source,
			  const run_list *jvms)
{
	const struct profile_info *info = profile_info(window), *cycle = profile_info(source);

	profile_pauses(window)->has_jvm = profile_pauses(source)->has_jvm;
	vec_for_each(pause, &profile_pauses(source)->lists[PAUSE_SAFEPOINT]) {
		struct pause copy = *pause;
		u64 length_ns = MAX(cycle->duration_ns, NS_PER_S);
		u64 offset_ns = (pause->start_unix_ns % length_ns + length_ns -
				 info->start_unix_ns % length_ns) %
				length_ns;

		for (; offset_ns < info->duration_ns; offset_ns += length_ns) {
			copy.start_unix_ns = info->start_unix_ns + offset_ns;
			add_pause(window, copy, jvms);
		}
	}
}

static void draw_samples(struct profile *window, const struct profile *source, const urn *units,
			 long samples, const run_list *jvms)
{
	const struct profile_info *info = profile_info(window);
	size_t frame_count = 0;
	VEC(u32) frames = { 0 };

	while (profile_frame(source, frame_count))
		frame_count++;

	SCOPED(free) u32 *ids = xcalloc(frame_count, sizeof(*ids));

	for (long i = 0; i < samples; i++) {
		const struct profile_sample *drawn = units->items[random() % units->count];
		struct label_set labels;
		struct profile_origin origin =
			jvms->count ? draw_jvm(jvms, &labels) : drawn->origin;

		frames.count = 0;
		for (const u32 *id = drawn->frames; id < drawn->frames + drawn->depth; id++) {
			ids[*id] = ids[*id]
					   ?: 1 + profile_add_frame(window,
								    profile_frame(source, *id));
			vec_push(&frames, ids[*id] - 1);
		}
		profile_add_sample_at(
			window,
			&(struct profile_sample){ origin, frames.items, drawn->depth, 1, 1, NULL },
			info->start_unix_ns + info->duration_ns * (2 * i + 1) / (2 * samples));
	}
	vec_free(&frames);
}

int main(int argc, char **argv)
{
	struct upkeep upkeep = { .max_bytes = INT64_MAX, .max_age_ns = INT64_MAX };
	u64 time_ns, window_ns, period_ns;
	const struct profile_sample *sample;
	struct store_writer *writer;
	urn units = { 0 };
	struct profile *source;
	struct error err;

	if (argc < 8)
		errx(2, "usage: fill_store STORE PROFILE START COUNT WINDOW INTERVAL SAMPLES "
			"[tend] [untimed] [services=N]");
	if (writer_open(argv[1], &writer, &err) < 0 ||
	    input_read(argv[2], &(struct input_options){ 0 }, &source, &err) < 0 ||
	    moment_parse("START", argv[3], clock_ns(CLOCK_REALTIME), &time_ns, &err) < 0 ||
	    value_duration("WINDOW", argv[5], 0, &window_ns, &err) < 0 ||
	    value_duration("INTERVAL", argv[6], 0, &period_ns, &err) < 0)
		errx(1, "%s", err.text);
	for (u32 i = 0; (sample = profile_sample(source, i)); i++)
		for (u64 unit = 0; unit < sample->value; unit++)
			vec_push(&units, sample);
	if (!units.count)
		errx(1, "%s has no samples", argv[2]);

	run_list jvms = make_up_jvms(argv + 8);

	for (long left = atol(argv[4]); left > 0; left--) {
		SCOPED(profile) struct profile *window = profile_new(EVENT_CPU);

		*profile_info(window) = (struct profile_info){ EVENT_CPU, "all processes", time_ns,
							       window_ns, .period_ns = period_ns };
		if (!has_word(argv + 8, "untimed")) {
			profile_start_log(window, SAMPLE_LOG_DEFAULT_LIMIT, SAMPLE_LOG_FINEST_NS);
			repeat_pauses(window, source, &jvms);
		}
		draw_samples(window, source, &units, atol(argv[7]), &jvms);
		window_times_settle(window);
		writer_add(writer, window, 0);
		if (jvms.count && time_ns % UPKEEP_PERIOD_NS < window_ns)
			read_memory(writer, &jvms, time_ns);
		time_ns += window_ns;

		int result = writer_flush(writer, &err);

		if (result == 0 && has_word(argv + 8, "tend") &&
		    time_ns % UPKEEP_PERIOD_NS < window_ns)
			while ((result = upkeep_run(&upkeep, writer, time_ns, UINT64_MAX, &err)) >
			       0)
				continue;
		if (result < 0)
			errx(1, "%s", err.text);
	}
	vec_free(&units);
	vec_free(&jvms);
	return 0;
}
