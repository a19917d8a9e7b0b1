/* Talks to systemd. Under any other parent, these do nothing. */
#pragma once

#include <stdbool.h>

/* The main loop has to call notify_alive() at least this often. */
#define NOTIFY_PERIOD_MS 1000

bool notify_stderr_is_journal(void);

void notify_ready(const char *status);
void notify_reloading(void);
void notify_stopping(void);
void notify_alive(void);
