/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts the shim, gives threads their arenas, and keeps the library's own blocks out of them. */
#include "preload/shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "arena/internal.h"

#define SPARE_STACK_BYTES (512 * NUCA_KIB)
/* Arenas may map an eighth of what the process may. */
#define LIMIT_DIVISOR 8

bool nuca_shim_steers;
_Thread_local struct nuca_shim_thread nuca_shim_thread __attribute__((tls_model("initial-exec")));

/* Read once at the start, because the program may change its environment and its folder. */
static struct nuca_settings settings;
static struct nuca_arena_conf conf;

struct spare_stack {
	char bytes[SPARE_STACK_BYTES];
	ucontext_t caller, callee;
};

static void
find_arena(void)
{
	nuca_shim_thread.arena = nuca_thread_arena_with(&conf);
}

/* Making an arena takes tens of KiB of stack, which the caller of malloc may not have. */
static void
find_arena_on_spare_stack(struct spare_stack *stack)
{
	if (getcontext(&stack->callee) < 0)
		return;
	stack->callee.uc_stack = (stack_t){.ss_sp = stack->bytes, .ss_size = sizeof(stack->bytes)};
	stack->callee.uc_link = &stack->caller;
	makecontext(&stack->callee, find_arena, 0);
	swapcontext(&stack->caller, &stack->callee);
}

void
nuca_shim_attach_thread(void)
{
	struct spare_stack *stack = mmap(NULL, sizeof(*stack), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	int cancel_state;

	if (stack != MAP_FAILED) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
		find_arena_on_spare_stack(stack);
		pthread_setcancelstate(cancel_state, NULL);
		munmap(stack, sizeof(*stack));
	}
	nuca_shim_thread.has_no_arena = nuca_shim_thread.arena == NULL;
}

/* The linker sends the library's own pthread_create() calls here, and none of the program's. */
typedef void *thread_main(void *argument);
int start_marked_thread(pthread_t *thread, const pthread_attr_t *attributes, thread_main *run,
			void *argument) __asm__("__wrap_pthread_create");
int start_thread(pthread_t *thread, const pthread_attr_t *attributes, thread_main *run,
		 void *argument) __asm__("__real_pthread_create");

struct thread_start {
	thread_main *run;
	void *argument;
};

static void *
run_marked(void *argument)
{
	struct thread_start call = *(struct thread_start *)argument;

	nuca_shim_thread.in_library = true;
	nuca_next.free(argument);
	return call.run(call.argument);
}

/* A thread that times the cache for an arena must not ask for an arena of its own. */
int
start_marked_thread(pthread_t *thread, const pthread_attr_t *attributes, thread_main *run,
		    void *argument)
{
	struct thread_start *call = nuca_next.malloc(sizeof(*call));
	int error;

	if (call == NULL)
		return EAGAIN;
	*call = (struct thread_start){run, argument};
	error = start_thread(thread, attributes, run_marked, call);
	if (error != 0)
		nuca_next.free(call);
	return error;
}

/*
 * Other libraries' fork handlers may allocate while the registry's handlers hold every lock, so the
 * forking thread uses the next allocator meanwhile.
 */
static void
before_fork(void)
{
	nuca_shim_thread.in_library = true;
}

static void
after_fork(void)
{
	nuca_shim_thread.in_library = false;
}

static int
read_settings(void)
{
	char path[PATH_MAX];

	if (nuca_arena_conf_from_env(&conf, &settings) < 0)
		return -EINVAL;
	if (strcasecmp(settings.profile, "none") != 0 && realpath(settings.profile, path) != NULL)
		return nuca_settings_set(&settings, "profile", path);
	return 0;
}

/*
 * Arenas map several times the bytes that they hand out, and never give them back. Under a resource
 * limit they would otherwise take it all, and the next allocator could not serve the rest.
 */
static void
limit_arenas(void)
{
	struct rlimit space, data;

	if (getrlimit(RLIMIT_AS, &space) == 0 && getrlimit(RLIMIT_DATA, &data) == 0)
		nuca_heap_set_process_limit(NUCA_MIN(space.rlim_cur, data.rlim_cur) /
					    LIMIT_DIVISOR);
}

/*
 * Rounding every small block up to a line costs memory and cache, so arenas are used only to steer
 * or to keep to colours. The exception is `spread` asked for by name, as the control in an
 * experiment. Returns 1, 0 or a negative errno.
 */
static int
is_worth_steering(void)
{
	bool colored = settings.colors != 0 || settings.tenant[0] != '\0';

	if (settings.policy == NUCA_POLICY_AUTO && conf.expected_bytes == 0 && !colored)
		return false;
	/* The shim's handlers are added second, so that they enclose the registry's. */
	if (nuca_registry_start() < 0 || pthread_atfork(before_fork, after_fork, after_fork) != 0)
		return nuca_fail(ENOMEM, "no memory for fork handlers");
	limit_arenas();
	find_arena();
	if (nuca_shim_thread.arena == NULL)
		return nuca_set_errno(errno);
	/* No profile gave a hash, so later threads need not load and time them all again. */
	if (nuca_shim_thread.arena->steering->by_patterns && settings.policy != NUCA_POLICY_AUTO)
		nuca_settings_set(&settings, "profile", "none");
	return colored || settings.policy == NUCA_POLICY_SPREAD ||
	       nuca_steering_active(nuca_shim_thread.arena->steering);
}

/* `nucaslice run` gives a script both. In a DPDK program, the settings are meant for the driver. */
static bool
gives_way_to_driver(void)
{
	return getenv("NUCASLICE_DEFAULT_OPS") != NULL &&
	       dlsym(RTLD_DEFAULT, "rte_eal_process_type") != NULL;
}

__attribute__((constructor)) static void
start(void)
{
	int caller_errno = errno, status = read_settings();

	if (status == 0 && !gives_way_to_driver())
		status = is_worth_steering();
	/* There is no caller to tell, and the program can do without the shim. */
	if (status < 0)
		dprintf(STDERR_FILENO, "nucaslice: malloc is not steered: %s\n", nuca_last_error());
	nuca_shim_steers = status > 0;
	errno = caller_errno;
}
