/* SPDX-License-Identifier: BSD-3-Clause */
/* The real machine's memory: pages of each kind, and their physical addresses. */
#include "machine/host.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/text.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define HUGE_SHIFT 21
#define HUGE_PAGE ((size_t)1 << HUGE_SHIFT)
#define PAGEMAP_PRESENT ((uint64_t)1 << 63)
#define PAGEMAP_FRAME (((uint64_t)1 << 55) - 1)

static char *
reserve(size_t bytes, int flags)
{
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
}

static char *
reserve_aligned(size_t bytes, int flags)
{
	char *wide = reserve(bytes + HUGE_PAGE, flags), *start;

	if (wide == MAP_FAILED)
		return MAP_FAILED;
	start = (char *)nuca_align_up((uintptr_t)wide, HUGE_PAGE);
	if (start != wide)
		munmap(wide, (size_t)(start - wide));
	munmap(start + bytes, HUGE_PAGE - (size_t)(start - wide));
	return start;
}

static bool
transparent_pages_offered(void)
{
	char modes[64];

	return nuca_read_attribute(modes, sizeof(modes),
				   "/sys/kernel/mm/transparent_hugepage/enabled") &&
	       strstr(modes, "[never]") == NULL;
}

/*
 * Has the kernel fault the pages in. If we touched them first, a node that is short of hugepages
 * would raise SIGBUS instead of giving an error.
 */
static int
populate(char *start, size_t bytes)
{
	ssize_t filled = 1;
	int zero;

	if (madvise(start, bytes, MADV_POPULATE_WRITE) == 0) {
		/* qemu-user reports success and does nothing, so touch the pages as well. */
		for (size_t at = 0; at < bytes; at += 4096)
			((volatile char *)start)[at] = 0;
		return 0;
	}
	if (errno != EINVAL)
		return -ENOMEM;
	/* Linux before 5.14 lacks that advice, but a read() into the pages has the same effect. */
	zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	if (zero < 0)
		return -errno;
	for (size_t done = 0; done < bytes && filled > 0; done += (size_t)filled)
		filled = read(zero, start + done, bytes - done);
	close(zero);
	return filled > 0 ? 0 : -ENOMEM;
}

static int
map_kind(size_t bytes, enum nuca_pages pages, int node, struct nuca_mapping *mapping)
{
	char *start;
	int error;

	if (pages == NUCA_PAGES_TRANSPARENT && !transparent_pages_offered())
		return nuca_fail(ENOTSUP, "transparent hugepages are turned off");
	start = pages == NUCA_PAGES_HUGE
			? reserve(bytes, MAP_PRIVATE | MAP_HUGETLB | HUGE_SHIFT << MAP_HUGE_SHIFT)
			: reserve_aligned(bytes,
					  pages == NUCA_PAGES_SHARED ? MAP_SHARED : MAP_PRIVATE);
	if (start == MAP_FAILED)
		return nuca_fail(ENOMEM, "cannot map %s%s: %s", nuca_format_size(bytes).text,
				 pages == NUCA_PAGES_HUGE ? " of hugepages" : "", strerror(errno));
	if (pages != NUCA_PAGES_HUGE)
		madvise(start, bytes,
			pages == NUCA_PAGES_TRANSPARENT ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	error = node < 0 ? 0 : nuca_host_bind(start, bytes, node);
	if (error == 0 && populate(start, bytes) != 0)
		error = nuca_fail(ENOMEM, "there is not %s of free memory",
				  nuca_format_size(bytes).text);
	if (error != 0) {
		munmap(start, bytes);
		return nuca_set_errno(-error);
	}
	*mapping = (struct nuca_mapping){start, bytes, pages};
	return 0;
}

int
nuca_host_map(const struct nuca_machine *machine, size_t bytes, enum nuca_pages pages, int node,
	      struct nuca_mapping *mapping)
{
	size_t whole = nuca_align_up(bytes, HUGE_PAGE);

	if (bytes == 0 || bytes > SIZE_MAX / 2)
		return nuca_fail(bytes == 0 ? EINVAL : ENOMEM, "cannot map %zu bytes", bytes);
	if (pages == NUCA_PAGES_HUGE || pages == NUCA_PAGES_TRANSPARENT)
		return map_kind(whole, pages, node, mapping);
	if (pages == NUCA_PAGES_ANY &&
	    (map_kind(whole, NUCA_PAGES_HUGE, node, mapping) == 0 ||
	     map_kind(whole, NUCA_PAGES_TRANSPARENT, node, mapping) == 0))
		return 0;
	return map_kind(nuca_align_up(bytes, machine->info.page_size),
			pages == NUCA_PAGES_ANY ? NUCA_PAGES_PLAIN : pages, node, mapping);
}

void
nuca_host_unmap(const struct nuca_machine *machine, const struct nuca_mapping *mapping)
{
	(void)machine;
	if (mapping->start != NULL)
		munmap(mapping->start, mapping->bytes);
}

static int
read_pagemap(size_t first_page, size_t count, uint64_t *entries)
{
	int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	size_t done = 0, bytes = count * sizeof(*entries);

	if (file < 0)
		return nuca_fail(EPERM, "/proc/self/pagemap: %s", strerror(errno));
	while (done < bytes) {
		ssize_t got = pread(file, (char *)entries + done, bytes - done,
				    (off_t)(first_page * sizeof(*entries) + done));

		if (got <= 0)
			break;
		done += (size_t)got;
	}
	close(file);
	return done == bytes ? 0 : nuca_fail(EIO, "/proc/self/pagemap ends early");
}

int
nuca_host_physical(const struct nuca_machine *machine, const void *start, size_t count,
		   uint64_t *addresses)
{
	size_t page_size = machine->info.page_size;
	int error = read_pagemap((uintptr_t)start / page_size, count, addresses);

	for (size_t i = 0; error == 0 && i < count; i++) {
		bool present = (addresses[i] & PAGEMAP_PRESENT) != 0;

		addresses[i] = present ? (addresses[i] & PAGEMAP_FRAME) * page_size : 0;
		/* Without the privilege, the kernel shows every frame as zero. */
		if (present && addresses[i] == 0)
			error = nuca_fail(EPERM, "reading physical addresses needs CAP_SYS_ADMIN");
	}
	return error;
}
