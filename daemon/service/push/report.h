/* Says how pushing goes: in the status always, and in the log once for each spell of trouble. */
#pragma once

#include "daemon/service/push/answer.h"
#include "daemon/service/status.h"

/* Set the first two, and zero the rest. It is for one thread. */
struct report {
	struct status *status;
	const char *server;
	u32 logged;	  /* a bit for each kind of trouble in this spell */
	bool is_working;  /* the last request was taken, and nothing was given up on since */
	u64 lost_windows; /* in this spell */
};

void report_answer(struct report *report, const struct answer *answer);
/* The store can't be read for now. */
void report_store_failure(struct report *report, const struct error *err);
void report_waiting(struct report *report, u64 windows);
void report_pushed(struct report *report, u64 windows);
/* @why is NULL if report_answer() has said it. */
void report_given_up(struct report *report, u64 windows, const char *why);
/* Nothing is left to send. */
void report_caught_up(struct report *report);
/* Takes back what is only true while pushing goes on. */
void report_end(struct report *report);
