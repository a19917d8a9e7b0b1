/* Native code for Java workloads to call: by JNI from Leaf.java, and by FFM from Foreign.java. */
#include <jni.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#include "../c/keep_frame.h"

static int64_t thread_cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static KEEP_FRAME int64_t leaf_stir(int64_t seed, int rounds)
{
	uint64_t value = seed;

	for (int i = 0; i < rounds; i++)
		value = (value ^ (value >> 29)) * 0x9e3779b97f4a7c15;
	return (int64_t)value;
}

KEEP_FRAME int64_t leaf_burn(int cpu_ms)
{
	int64_t value = 1;

	for (int64_t end = thread_cpu_ms() + cpu_ms; thread_cpu_ms() < end;)
		value = leaf_stir(value, 50000);
	return value;
}

int64_t leaf_call_back(int64_t (*callback)(int64_t), int64_t seed)
{
	return leaf_stir(callback(seed), 10);
}

JNIEXPORT void JNICALL Java_workloads_Leaf_spin(JNIEnv *env, jclass leaf, jint cpu_ms)
{
	if (!cpu_ms)
		return;

	jmethodID take_trace = (*env)->GetStaticMethodID(env, leaf, "takeTrace", "()V");

	(*env)->CallStaticVoidMethod(env, leaf, take_trace);
	leaf_burn(cpu_ms);
}

JNIEXPORT jint JNICALL Java_workloads_Leaf_threadId(JNIEnv *env, jclass leaf)
{
	return gettid();
}
