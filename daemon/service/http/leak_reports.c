#include "daemon/service/http/leak_reports.h"

#include "daemon/formats/facts/finding_facts.h"
#include "daemon/formats/facts/leak_conclusion.h"
#include "daemon/formats/facts/leak_facts.h"
#include "daemon/formats/json_stream.h"
#include "daemon/profile/service_name.h"

#define MAX_REPORTS 200
#define MAX_FINDINGS 3

static json_t *describe_finding(const struct view *view, const struct finding *finding)
{
	SCOPED(free)
	char *site = finding->is_uncaught  ? finding_fact_uncaught(view, finding)
		     : finding->site.frame ? leak_fact_place(finding->site.frame)
					   : NULL;

	return json_pack("{ss ss? sI sf}", "verdict", verdict_name(finding->judgement.verdict),
			 "site", site, "bytes", (json_int_t)finding->value, "bytes_per_second",
			 judgement_proven_rate(&finding->judgement));
}

static json_t *describe_verdicts(const struct profile *report)
{
	SCOPED(view) struct view *view = view_new(report, &(struct view_options){ 0 });

	if (!view->has_findings)
		return json_pack("{sn sb s[]}", "conclusion", "is_all_clear", false, "findings");

	SCOPED(findings) finding_list findings = findings_of(view);
	SCOPED(conclusion) struct leak_conclusion conclusion = leak_conclude(view, &findings);
	json_t *listed = json_array();

	vec_for_each(finding, &findings)
		if (finding_section(finding) <= SECTION_SUSPECT &&
		    json_array_size(listed) < MAX_FINDINGS)
			json_array_append_new(listed, describe_finding(view, finding));
	return json_pack("{ss sb so}", "conclusion", conclusion.text, "is_all_clear",
			 conclusion.is_all_clear, "findings", listed);
}

/* Lost weight has no process. NULL if there is nothing else. */
static const struct profile_origin *process_of(const struct profile *report)
{
	const struct profile_sample *sample;

	for (size_t i = 0; (sample = profile_sample(report, i)); i++)
		if (sample->origin.pid)
			return &sample->origin;
	return NULL;
}

static json_t *describe_report(const struct store_entry *entry, const struct profile *report)
{
	const struct profile_origin *process = process_of(report);
	SCOPED(free) char *target = text_dup_printable(profile_info(report)->target);
	SCOPED(free) char *service = process ? service_name_of(process) : NULL;
	json_t *object = json_pack("{sI sI sI ss ss? sI sI sb}", "id", (json_int_t)entry->first,
				   "start_ms", json_ms(entry->start_unix_ns), "end_ms",
				   json_ms(entry->end_unix_ns), "target", target, "service",
				   service, "pid", (json_int_t)(process ? process->pid : 0),
				   "bytes", (json_int_t)profile_totals(report).value, "is_interim",
				   profile_has_note(report, PROFILE_INTERIM_NOTE));

	json_object_update_new(object, describe_verdicts(report));
	return object;
}

int leak_reports_describe(const struct store *store, const struct store_listing *listing,
			  const struct query *query, json_t *reports, struct error *err)
{
	struct query of_leaks = *query;
	int unreadable = 0;

	of_leaks.event = EVENT_LEAKS;
	for (size_t i = listing->entries.count; i-- && json_array_size(reports) < MAX_REPORTS;) {
		const struct store_entry *entry = &listing->entries.items[i];
		SCOPED(profile) struct profile *report = NULL;

		if (!query_covers(&of_leaks, entry))
			continue;

		int code = query_check_wanted(query, err)
				   ?: query_read(store, &of_leaks, entry, &report, err);

		if (code == -ENOENT || code == -ECANCELED || code == -EINVAL)
			return code;
		unreadable += code < 0;
		if (report && (profile_sample(report, 0) || !query_has_filter(query)))
			json_array_insert_new(reports, 0, describe_report(entry, report));
	}
	return unreadable;
}
