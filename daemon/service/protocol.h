/*
 * What the daemon and its children say to each other. Each capture runs in a child, so that it can
 * be replaced, and so that a target which crashes it takes neither the store nor HTTP along. Both
 * ends are the same binary, so they exchange plain structs.
 */
#pragma once

#include "daemon/service/config.h"
#include "daemon/service/cost.h"

#define CHILD_COMMAND "daemon-child"
#define CHILD_FD 3

enum order_kind {
	ORDER_SAMPLE,	    /* send a window of an event's samples now and then */
	ORDER_WATCH_GROWTH, /* name the targets whose memory keeps growing */
	ORDER_TRACE,	    /* send leak reports of the one target */
};

/* The one thing that the daemon sends. */
struct order {
	enum order_kind kind;
	enum profile_event event; /* of a capture */
	int parent_pid;
	bool is_verbose, logs_to_journal;
	struct capture_config capture;
	struct leak_watch_config leak_watch;
	char user[CONFIG_TEXT_BYTES]; /* for a command, which is in the child's arguments */
};

enum message_kind {
	MESSAGE_READY,	 /* the target, in words */
	MESSAGE_FAILED,	 /* why */
	MESSAGE_PROFILE, /* pprof */
	MESSAGE_GROWTH,	 /* a struct growth_finding */
};

/* @size bytes follow. */
struct message_header {
	u32 kind;
	u32 size;
	struct cost cost;
};

struct growth_finding {
	u32 pid;
	u64 grown_bytes;
};
