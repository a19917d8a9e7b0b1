#include "daemon/store/memory/growth.h"

#define SPLIT_CAVEATS (CAVEAT_NO_HEAP | CAVEAT_NO_METASPACE)

static int compare_ages(const void *left, const void *right)
{
	const struct reading *a = left, *b = right;

	return COMPARE(a->figures[FIGURE_AGE_MS], b->figures[FIGURE_AGE_MS]);
}

/* A part that was not found is under other, and would seem to grow once it is found. */
static void keep_alike(struct series *series, struct jvm_growth *jvm)
{
	size_t counts[SPLIT_CAVEATS + 1] = { 0 }, kept = 0;
	struct reading *readings = series->readings.items;
	u64 usual = 0;

	vec_sort(&series->readings, compare_ages);
	vec_for_each(reading, &series->readings)
		counts[reading->figures[FIGURE_CAVEATS] & SPLIT_CAVEATS]++;
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		usual = counts[i] > counts[usual] ? i : usual;
	jvm->unlike_count = series->readings.count - counts[usual];
	vec_for_each(reading, &series->readings) {
		if ((reading->figures[FIGURE_CAVEATS] & SPLIT_CAVEATS) != usual ||
		    (kept && compare_ages(&readings[kept - 1], reading) == 0))
			continue;
		jvm->caveats |= reading->figures[FIGURE_CAVEATS];
		readings[kept++] = *reading;
	}
	series->readings.count = kept;
}

s64 growth_of_leader(const struct jvm_growth *jvm)
{
	return jvm->leader == FIGURE_COUNT ? 0 : jvm->parts[jvm->leader].growth;
}

static int compare_growth(const void *left, const void *right)
{
	const struct jvm_growth *a = left, *b = right;

	return COMPARE(growth_of_leader(b), growth_of_leader(a))
		       ?: COMPARE(b->series->run.start_unix_ms, a->series->run.start_unix_ms);
}

void growth_report_init(struct growth_report *report, struct series_set *set)
{
	*report = (struct growth_report){ 0 };
	for (struct series *series = set->all; series; series = series->hh.next) {
		struct jvm_growth jvm = { .series = series, .leader = FIGURE_COUNT };

		keep_alike(series, &jvm);
		for (enum figure part = 0; part <= FIGURE_RESIDENT; part++) {
			jvm.parts[part] =
				trajectory_of(series->readings.items, series->readings.count, part);
			if (part < FIGURE_RESIDENT && jvm.parts[part].main.bytes &&
			    jvm.parts[part].growth > growth_of_leader(&jvm))
				jvm.leader = part;
		}
		vec_push(&report->jvms, jvm);
	}
	vec_sort(&report->jvms, compare_growth);
}

void scoped_growth_report(struct growth_report *report)
{
	vec_free(&report->jvms);
	json_decref(report->notes);
}
