/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Times single loads. A cycle is a tick of the time-stamp counter on x86. Arm's counter is far
 * slower than its cores, so there ticks are scaled to core cycles.
 *
 * Every access is in assembly: the lines may be another thread's, or poisoned for a sanitizer.
 */
#include "machine/host.h"

#include <pthread.h>

#include "util/quartiles.h"

/* A column is the lines that share address bits 6 to 8. Those bits index every cache. */
#define COLUMNS 8
/*
 * XORed with an address, gives a line of the same page that is in the farthest column. Reading that
 * line cannot make a prefetcher fetch a timed one.
 */
#define SAME_PAGE_PARTNER 0x900
#define MAX_ATTEMPTS 15

static float tick_cycles = 1, overhead_cycles;

#if defined(__x86_64__)

static inline void
touch(const void *line)
{
	__asm__ volatile("movzbl (%0), %%eax" : : "r"(line) : "eax", "memory");
}

static inline void
make_dirty(const void *line)
{
	__asm__ volatile("lock orb $0, (%0)" : : "r"(line) : "cc", "memory");
}

static inline void
flush(const void *line)
{
	__asm__ volatile("mfence; clflush (%0); mfence; lfence" : : "r"(line) : "memory");
}

static inline uint64_t
read_counter(void)
{
	uint32_t low, high;

	__asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
	return (uint64_t)high << 32 | low;
}

/*
 * The closing fence overlaps the last few cycles of the work before it. A chain of multiplications
 * follows the load, so that those cycles are theirs and the whole load is measured.
 */
static inline uint32_t
time_load(const void *line)
{
	uint32_t before, after;

	__asm__ volatile("lfence; rdtsc; lfence; mov %%eax, %0; movzbl (%2), %%eax;"
			 ".rept 6; imul %%eax, %%eax; .endr; lfence; rdtsc"
			 : "=&r"(before), "=&a"(after)
			 : "r"(line)
			 : "rdx", "cc", "memory");
	return after - before;
}

static float
measure_tick(void)
{
	return 1;
}

#elif defined(__aarch64__)

static inline void
touch(const void *line)
{
	__asm__ volatile("ldrb w9, [%0]" : : "r"(line) : "x9", "memory");
}

static inline void
make_dirty(const void *line)
{
	__asm__ volatile("1: ldxrb w9, [%0]; stxrb w10, w9, [%0]; cbnz w10, 1b"
			 :
			 : "r"(line)
			 : "x9", "x10", "memory");
}

static inline void
flush(const void *line)
{
	__asm__ volatile("dsb ish; dc civac, %0; dsb ish" : : "r"(line) : "memory");
}

static inline uint64_t
read_counter(void)
{
	uint64_t ticks;

	__asm__ volatile("dsb nshld; isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
	return ticks;
}

static inline uint32_t
time_load(const void *line)
{
	uint64_t before = read_counter();

	touch(line);
	return (uint32_t)(read_counter() - before);
}

/*
 * Core cycles in one tick, from a chain of additions that take a cycle each. The fastest attempt
 * counts, since the others may have been interrupted.
 */
static float
measure_tick(void)
{
	const unsigned additions = 1 << 16;
	uint64_t fewest = UINT64_MAX, sum = 1;

	for (unsigned attempt = 0; attempt < 4; attempt++) {
		uint64_t before = read_counter(), ticks;

		for (unsigned i = 0; i < additions / 16; i++)
			__asm__ volatile(".rept 16\n add %0, %0, %0\n .endr" : "+r"(sum));
		ticks = read_counter() - before;
		fewest = NUCA_MIN(fewest, ticks);
	}
	return (float)additions / (float)NUCA_MAX(fewest, 1);
}

#else
#error "nucaslice runs on x86-64 and aarch64"
#endif

/*
 * The ticks that timing adds to a load: the time of one timed L1 hit, less the mean time of an L1
 * hit in a long untimed chain.
 */
__attribute__((no_sanitize("address", "undefined"))) static double
measure_overhead(void)
{
	static void *volatile const self = (void *)&self;
	const unsigned timed = 128, chained = 1024;
	void *volatile const *link = &self;
	uint64_t before = read_counter();
	double hit, ticks = 0;

	for (unsigned i = 0; i < chained; i++)
		link = *link;
	hit = (double)(read_counter() - before) / chained;
	for (unsigned i = 0; i < timed; i++)
		ticks += time_load((const void *)link);
	return ticks / timed - hit;
}

/* A mean of many timings resolves less than a tick. The median of the means drops interrupts. */
static float
overhead_now(unsigned attempts)
{
	double means[MAX_ATTEMPTS];

	for (unsigned i = 0; i < attempts; i++)
		means[i] = measure_overhead();
	return (float)nuca_quartiles_of(means, attempts).median * tick_cycles;
}

static void
calibrate(void)
{
	tick_cycles = measure_tick();
	overhead_cycles = overhead_now(MAX_ATTEMPTS);
}

float
nuca_host_timer_step(const struct nuca_machine *machine)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	(void)machine;
	pthread_once(&once, calibrate);
	return tick_cycles;
}

/*
 * Reads one column of the evictor. Reading only the lines that also match in bits 9 to 11 would not
 * do, because Zen mixes higher bits into those to pick an L2 set. Each line is read again a little
 * later, because L2 does not let lines that were used once displace lines that were used twice.
 */
static void
evict_column(const struct nuca_loads *loads, unsigned column)
{
	const size_t stride = (size_t)COLUMNS * NUCA_LINE;
	size_t lag = loads->evictor_bytes / 16 / stride * stride;
	const char *evictor = loads->evictor;

	for (size_t offset = (size_t)column * NUCA_LINE; offset < loads->evictor_bytes;
	     offset += stride) {
		touch(evictor + offset);
		if (offset >= lag)
			touch(evictor + offset - lag);
	}
}

static void
evict(const struct nuca_loads *loads, unsigned columns)
{
	for (unsigned sweep = 0; loads->whole_pages && sweep < 2; sweep++)
		for (size_t offset = 0; offset < loads->evictor_bytes; offset += NUCA_LINE)
			touch((const char *)loads->evictor + offset);
	for (unsigned column = 0; !loads->whole_pages && column < COLUMNS; column++)
		if (columns >> column & 1)
			evict_column(loads, column);
}

/*
 * Recent Intel cores notice a loop that reads an array of pointers, and prefetch what the next ones
 * point to. Then nine timed loads in ten hit L2. An address that is read in parts is not noticed.
 */
static inline uintptr_t
read_in_parts(const void *const *pointer)
{
	typedef const volatile uint16_t __attribute__((may_alias)) part;
	uintptr_t address = 0;

	for (unsigned i = 0; i < sizeof(*pointer) / sizeof(part); i++)
		address |= (uintptr_t)((part *)pointer)[i] << i * 16;
	return address;
}

void
nuca_host_time_loads(const struct nuca_machine *machine, const struct nuca_loads *loads,
		     float *cycles)
{
	float step = nuca_host_timer_step(machine);
	float overhead = loads->calibrate ? overhead_now(3) : overhead_cycles;
	unsigned columns = 0;

	/* Reads overlap and atomic writes do not, so the lines are all read first. */
	for (unsigned i = 0; i < loads->count; i++) {
		touch(loads->lines[i]);
		columns |= 1U << ((uintptr_t)loads->lines[i] / NUCA_LINE % COLUMNS);
	}
	for (unsigned i = 0; loads->write && i < loads->count; i++)
		make_dirty(loads->lines[i]);
	evict(loads, columns);
	for (unsigned i = 0; i < loads->count; i++) {
		uintptr_t line = read_in_parts(&loads->lines[i]);

		if (loads->flush)
			flush((const void *)line);
		/* Read another line of the page first, so that no TLB miss is timed. */
		if (!loads->whole_pages)
			touch((const void *)(line ^ SAME_PAGE_PARTNER));
		cycles[i] = (float)time_load((const void *)line) * step - overhead;
	}
}

void
nuca_host_poll_line(const void *line, unsigned repeats)
{
	for (unsigned i = 0; i < repeats; i++) {
		flush(line);
		touch(line);
	}
}
