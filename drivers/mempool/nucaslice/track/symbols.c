/* SPDX-License-Identifier: BSD-3-Clause */
#include "symbols.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_lcore.h>

#include "family.h"
#include "util/text.h"

#define LIBDW "libdw.so.1"
/* clang-format off */
#define LIBDW_FUNCTIONS(X)                                                                         \
	X(dwarf_attr) X(dwarf_diename) X(dwarf_filesrc) X(dwarf_formudata) X(dwarf_getscopes)      \
	X(dwarf_getscopes_die) X(dwarf_getsrc_die) X(dwarf_getsrcfiles) X(dwarf_haspc)             \
	X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_tag) X(dwfl_addrmodule) X(dwfl_begin)             \
	X(dwfl_build_id_find_debuginfo) X(dwfl_end) X(dwfl_linux_proc_find_elf)                    \
	X(dwfl_linux_proc_report) X(dwfl_module_addrinfo) X(dwfl_module_getelf)                    \
	X(dwfl_module_info) X(dwfl_module_nextcu) X(dwfl_report_end) X(crc32)
/* clang-format on */

/* From zlib, which libdw loads. */
unsigned long crc32(unsigned long crc, const unsigned char *bytes, unsigned count);

/* It is loaded on first use, because EAL loads this driver into every DPDK program. */
static struct {
#define DECLARE(name) typeof(name) *(name);
	LIBDW_FUNCTIONS(DECLARE)
	bool tried, loaded;
	Dwfl_Callbacks callbacks;
} dw;

static Dwfl *session;
static pid_t session_process;

/* One function of a stack. An address gives several if functions were inlined there. */
struct frame {
	const char *function, *file;
	int line;
};

static bool
has_checksum(int file, GElf_Word wanted)
{
	unsigned char bytes[4096];
	unsigned long crc = 0;
	ssize_t count;

	for (off_t at = 0; (count = pread(file, bytes, sizeof(bytes), at)) > 0; at += count)
		crc = dw.crc32(crc, bytes, (unsigned)count);
	return crc == wanted;
}

/* Looks where GDB does. libdw's standard search might also wait for a debuginfod server. */
static int
find_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
		const char *path, const char *link, GElf_Word crc, char **found)
{
	static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
	int file =
		dw.dwfl_build_id_find_debuginfo(module, user, name, base, path, link, crc, found);

	for (size_t i = 0; file < 0 && path != NULL && link != NULL && i < NUCA_COUNT(places);
	     i++) {
		char candidate[PATH_MAX];

		snprintf(candidate, sizeof(candidate), "%s%.*s%s%s", places[i][0],
			 (int)(basename(path) - path), path, places[i][1], link);
		file = open(candidate, O_RDONLY | O_CLOEXEC);
		if (file >= 0 && has_checksum(file, crc)) {
			*found = strdup(candidate);
		} else if (file >= 0) {
			close(file);
			file = -1;
		}
	}
	return file;
}

static bool
load_libdw(void)
{
	void *library;

	if (dw.tried)
		return dw.loaded;
	library = dlopen(LIBDW, RTLD_NOW | RTLD_LOCAL);
	dw.tried = true;
	dw.loaded = library != NULL;
#define LOOK_UP(name) dw.loaded &= (dw.name = dlsym(library, #name)) != NULL;
	if (library != NULL) {
		LIBDW_FUNCTIONS(LOOK_UP)
	}
	dw.callbacks.find_debuginfo = find_debug_file;
	dw.callbacks.find_elf = dw.dwfl_linux_proc_find_elf;
	if (!dw.loaded)
		nuca_log(NUCA_LOG_WARNING, "install " LIBDW " (elfutils) to see function names");
	return dw.loaded;
}

void
nuca_symbols_close(void)
{
	if (session != NULL)
		dw.dwfl_end(session);
	session = NULL;
}

static bool
open_process(pid_t process)
{
	if (session != NULL && session_process == process)
		return true;
	nuca_symbols_close();
	session_process = process;
	session = load_libdw() ? dw.dwfl_begin(&dw.callbacks) : NULL;
	if (session != NULL && (dw.dwfl_linux_proc_report(session, process) != 0 ||
				dw.dwfl_report_end(session, NULL, NULL) != 0))
		nuca_symbols_close();
	return session != NULL;
}

/* Every get and put passes through these, so they say nothing about who is to blame. */
#define DPDK_HELPERS "@(rte_@(mempool|mbuf|pktmbuf)_|__rte_*mbuf_|librte_@(mbuf|mempool).so)*"
/* What calls main(), in the C library and in `nucaslice run`. */
#define START_UP "@(_start|__libc_start_*|attach_and_start)"

static void
add_frame(struct nuca_site_names *names, struct frame frame)
{
	/* A program that has C++ names has this function too. */
	char *(*demangle)(const char *, char *, size_t *, int *) =
		dlsym(RTLD_DEFAULT, "__cxa_demangle");
	char *text, *demangled = NULL;

	if (names->count == NUCA_NAMED_FRAMES || frame.function == NULL ||
	    fnmatch(START_UP, frame.function, FNM_EXTMATCH) == 0 ||
	    (names->count == 0 && fnmatch(DPDK_HELPERS, frame.function, FNM_EXTMATCH) == 0))
		return;
	if (demangle != NULL && strncmp(frame.function, "_Z", 2) == 0)
		demangled = demangle(frame.function, NULL, NULL, NULL);
	text = names->frames[names->count++];
	nuca_append(text, NUCA_FRAME_TEXT, "%.80s", demangled != NULL ? demangled : frame.function);
	if (frame.file != NULL)
		nuca_append(text, NUCA_FRAME_TEXT, " (%s:%d)", basename(frame.file), frame.line);
	free(demangled);
}

static Dwarf_Word
attribute_of(Dwarf_Die *scope, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dw.dwarf_formudata(dw.dwarf_attr(scope, name, &attribute), &value);
	return value;
}

/* libdw's own look-up needs .debug_aranges, which clang does not write. */
static Dwarf_Die *
unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = NULL;

	do
		unit = dw.dwfl_module_nextcu(module, unit, bias);
	while (unit != NULL && dw.dwarf_haspc(unit, address - *bias) <= 0);
	return unit;
}

/* Adds the functions that were inlined at `address`, and gives `frame` the line around them. */
static void
add_inlined(struct nuca_site_names *names, Dwarf_Die *unit, Dwarf_Addr address, struct frame *frame)
{
	Dwarf_Line *line = dw.dwarf_getsrc_die(unit, address);
	Dwarf_Die *innermost = NULL, *scopes = NULL;
	Dwarf_Files *files = NULL;
	int count = 0;

	if (line != NULL && dw.dwarf_lineno(line, &frame->line) == 0)
		frame->file = dw.dwarf_linesrc(line, NULL, NULL);
	if (dw.dwarf_getsrcfiles(unit, &files, NULL) == 0 &&
	    dw.dwarf_getscopes(unit, address, &innermost) > 0)
		count = dw.dwarf_getscopes_die(innermost, &scopes);
	for (int i = 0; i < count; i++) {
		if (dw.dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		add_frame(names,
			  (struct frame){dw.dwarf_diename(&scopes[i]), frame->file, frame->line});
		frame->file = dw.dwarf_filesrc(files, attribute_of(&scopes[i], DW_AT_call_file),
					       NULL, NULL);
		frame->line = (int)attribute_of(&scopes[i], DW_AT_call_line);
	}
	free(innermost);
	free(scopes);
}

/* NULL if no symbol covers the address. `offset` is how far into the function it is. */
static const char *
function_at(Dwarf_Addr address, GElf_Off *offset)
{
	Dwfl_Module *module = dw.dwfl_addrmodule(session, address);
	GElf_Sym symbol;

	if (module == NULL)
		return NULL;
	return dw.dwfl_module_addrinfo(module, address, offset, &symbol, NULL, NULL, NULL);
}

/* Where the call before `return_address` went, if it was a direct one. Otherwise 0. */
static uintptr_t
call_target(uintptr_t return_address)
{
	uint8_t code[5];
	int32_t last;

	if (nuca_peek(session_process, code, (char *)return_address - sizeof(code), sizeof(code)) ==
	    0)
		return 0;
	memcpy(&last, &code[1], sizeof(last));
#if defined(__x86_64__)
	if (code[0] == 0xe8) /* CALL, and 32 bits of distance */
		return return_address + (uintptr_t)(intptr_t)last;
#elif defined(__aarch64__)
	if ((uint32_t)last >> 26 == 0x25) /* BL, with 26 bits of distance in words */
		return return_address - 4 +
		       (uintptr_t)(intptr_t)((int32_t)((uint32_t)last << 6) / 16);
#endif
	return 0;
}

/*
 * A function that ends with the free may jump to it, and then leaves no frame. It shows as a call
 * whose target is not the function of the frame below, nor a part of that, such as NAME.cold.
 */
static void
add_jumped_from(struct nuca_site_names *names, const uintptr_t *frames, unsigned depth)
{
	uintptr_t target = call_target(frames[depth]);
	GElf_Off offset = 0;
	const char *below = depth > 0 ? function_at(frames[depth - 1] - 1, &offset) : NULL;
	const char *called = target != 0 ? function_at(target, &offset) : NULL;
	size_t length = called != NULL ? strcspn(called, ".") : 0;

	if (called != NULL && offset == 0 &&
	    (below == NULL || strcspn(below, ".") != length || strncmp(below, called, length) != 0))
		add_frame(names, (struct frame){.function = called});
}

static void
add_address(struct nuca_site_names *names, Dwarf_Addr address)
{
	Dwfl_Module *module = dw.dwfl_addrmodule(session, address);
	char offset[NUCA_FRAME_TEXT];
	struct frame frame = {0};
	Dwarf_Addr bias = 0;
	Dwarf_Die *unit;
	const char *path;

	if (module == NULL)
		return;
	path = dw.dwfl_module_info(module, NULL, &bias, NULL, NULL, NULL, NULL, NULL);
	/* addr2line wants the address as linked, which only in a PIE is the offset. */
	dw.dwfl_module_getelf(module, &bias);
	snprintf(offset, sizeof(offset), "%s+%#zx", basename(path), (size_t)(address - bias));
	frame.function = function_at(address, &(GElf_Off){0});
	if (frame.function == NULL)
		frame.function = offset;
	unit = unit_at(module, address, &bias);
	if (unit != NULL)
		add_inlined(names, unit, address - bias, &frame);
	add_frame(names, frame);
}

struct nuca_site_names
nuca_site_names(const struct nuca_site *site)
{
	struct nuca_site_names names = {0};
	pid_t process;

	if (!__atomic_load_n(&site->ready, __ATOMIC_ACQUIRE))
		return (struct nuca_site_names){.count = 1, .frames = {"an unknown caller"}};
	/* A site from before a fork is read from this process, which has the same code. */
	process = site->family == nuca_family_id() ? getpid() : site->process;
	if (site->lcore != LCORE_ID_ANY)
		nuca_append(names.thread, sizeof(names.thread), "lcore %u (%s)", site->lcore,
			    site->thread);
	else
		nuca_append(names.thread, sizeof(names.thread), "thread %s", site->thread);
	if (process != getpid())
		nuca_append(names.thread, sizeof(names.thread), " of process %d", process);
	/* A return address may belong to the line after the call. */
	if (open_process(process))
		for (unsigned i = 0; i < site->depth && names.count < NUCA_NAMED_FRAMES; i++) {
			add_jumped_from(&names, site->frames, i);
			add_address(&names, site->frames[i] - 1);
		}
	if (names.count == 0)
		nuca_append(names.frames[names.count++], NUCA_FRAME_TEXT, "%s", site->offsets);
	return names;
}

struct nuca_site_line
nuca_site_line(const struct nuca_site *site)
{
	struct nuca_site_names names = nuca_site_names(site);
	struct nuca_site_line line = {""};

	for (unsigned i = 0; i < names.count; i++)
		nuca_append(line.text, sizeof(line.text) - sizeof(names.thread), "%s%s",
			    i > 0 ? " < " : "", names.frames[i]);
	if (*names.thread != '\0')
		nuca_append(line.text, sizeof(line.text), " on %s", names.thread);
	return line;
}
