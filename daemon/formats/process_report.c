#include "daemon/formats/process_report.h"

#include <math.h>

#include "daemon/formats/diff_text.h"
#include "daemon/formats/json_stream.h"
#include "daemon/formats/stack_text.h"

#define SHOWN_GROUPS 8

struct row {
	const struct process_group *group;
	double change;
};

typedef VEC(struct row) row_list;

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(fabs(b->change), fabs(a->change)) ?: COMPARE(b->group->weight, a->group->weight)
		       ?: COMPARE(a->group, b->group);
}

/* Of the groups that weigh something. The caller frees it. */
static row_list rows_of(const struct view *view)
{
	row_list rows = { 0 };

	vec_for_each(group, &view->processes.list)
		if (group->weight || group->before)
			vec_push(&rows,
				 { group, view->before_profile
						  ? view_change(view, group->before, group->weight)
						  : 0 });
	vec_sort(&rows, compare_rows);
	return rows;
}

static void write_row(FILE *out, const struct view *view, const struct row *row)
{
	const struct process_group *group = row->group;

	if (view->before_profile)
		diff_text_write_cells(out, view, group->before, group->weight, row->change);
	else
		fprintf(out, "%7.1f%%  %10s", view_percent(view, group->weight),
			view_brief(view, group->weight).text);
	fprintf(out, "  %s%s%s\n", group->service, group->name ? " " : "", group->name ?: "");
}

void process_report_write(FILE *out, const struct view *view)
{
	row_list rows = rows_of(view);
	SCOPED(free) struct row *sorted = rows.items;
	u64 rest = 0;

	/* A diff has one group for all runs of a program. */
	if (rows.count <= (view->before_profile ? 1 : 0))
		return;
	fprintf(out, "\n%s\n\n",
		view->before_profile ? "Most changed services" : "Services and their processes");
	if (view->before_profile)
		diff_text_write_columns(out, view, "  service\n");
	for (size_t i = 0; i < rows.count; i++) {
		if (i < SHOWN_GROUPS)
			write_row(out, view, &sorted[i]);
		else
			rest += sorted[i].group->weight;
	}
	if (rows.count <= SHOWN_GROUPS)
		return;
	fputc('\n', out);
	stack_text_write_rest(out, view, rows.count - SHOWN_GROUPS, "row", rest);
	fputc('\n', out);
}

json_t *process_report_describe(const struct process_group *group)
{
	if (!group)
		return NULL;
	return json_pack("{ss ss so? so?}", "service", group->service, "program", group->program,
			 "pid", json_number_if_known(group->pid), "process_count",
			 json_number_if_known(group->process_count));
}

void process_report_put(json_t *object, const struct view *view)
{
	if (!view->processes.list.count)
		return;

	row_list rows = rows_of(view);
	json_t *list = json_array();

	vec_for_each(row, &rows) {
		json_t *item = process_report_describe(row->group);

		json_object_set_new(item, "value", json_integer((json_int_t)row->group->weight));
		if (view->before_profile)
			json_object_update_new(item, json_pack("{sI sf}", "before",
							       (json_int_t)row->group->before,
							       "change", row->change));
		json_array_append_new(list, item);
	}
	json_object_set_new(object, "processes", list);
	vec_free(&rows);
}
