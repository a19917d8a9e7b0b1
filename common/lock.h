#pragma once

#include <pthread.h>

static inline pthread_mutex_t *lock_take(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void lock_drop(pthread_mutex_t *const *mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds @mutex to the end of the scope. */
#define LOCKED(mutex)                                                                \
	__attribute__((cleanup(lock_drop), unused)) pthread_mutex_t *const locked_ = \
		lock_take(mutex)
