/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a program, and reads its ELF file to tell whether and how it is linked with DPDK. */
#include "run/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/util.h"

/* A string in DPDK's mbuf library. It shows that DPDK is linked in, even in a stripped program. */
#define DPDK_TEXT "mbuf_user_pool_ops"

/* As a shell does, it blames a file that cannot be run only if it finds no better one. */
static int
search_path(const char *name, char *path, struct stat *status)
{
	char *folders = strdupa(strchr(name, '/') != NULL ? "" : getenv("PATH") ?: "/bin:/usr/bin");
	int result = -ENOENT;

	while (folders != NULL && *name != '\0') {
		const char *folder = strsep(&folders, ":");

		snprintf(path, PATH_MAX, "%s%s%s", folder, *folder != '\0' ? "/" : "", name);
		if (stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0)
			return 0;
		if (access(path, F_OK) == 0 || errno == EACCES)
			result = -EACCES;
	}
	return result;
}

/* Whether the program calls a shared DPDK, or exports one that is linked in. */
static bool
names_dpdk(Elf *elf, const GElf_Shdr *header, Elf_Data *data)
{
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(data, i, &symbol) != NULL; i++) {
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (name != NULL && strncmp(name, "rte_", strlen("rte_")) == 0)
			return true;
	}
	return false;
}

static void
read_section(Elf *elf, Elf_Scn *section, struct run_program *program)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Shdr header;

	if (data == NULL || data->d_buf == NULL || gelf_getshdr(section, &header) == NULL)
		return;
	if (header.sh_type == SHT_DYNSYM && names_dpdk(elf, &header, data))
		program->dpdk = DPDK_REACHABLE;
	else if (program->dpdk == DPDK_NONE && header.sh_type == SHT_PROGBITS &&
		 (header.sh_flags & SHF_ALLOC) != 0 &&
		 memmem(data->d_buf, data->d_size, DPDK_TEXT, sizeof(DPDK_TEXT)) != NULL)
		program->dpdk = DPDK_HIDDEN;
}

static void
read_program(struct run_program *program)
{
	int file = open(program->path, O_RDONLY | O_CLOEXEC);
	GElf_Phdr segment;
	Elf *elf;

	if (file < 0)
		return;
	elf_version(EV_CURRENT);
	elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
	/* libelf finds no segments and no sections in a file of another kind, such as a script. */
	program->fully_static = elf_kind(elf) == ELF_K_ELF;
	for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++)
		program->fully_static &= segment.p_type != PT_INTERP;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;)
		read_section(elf, section, program);
	elf_end(elf);
	close(file);
}

static int
inspect_word(const char *name, struct run_program *program)
{
	struct stat status = {0};
	int result;

	*program = (struct run_program){.name = name};
	result = search_path(name, program->path, &status);
	if (result < 0)
		return nuca_fail(-result, "%s: %s", name, strerror(-result));
	program->changes_user = ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
				((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid());
	read_program(program);
	return 0;
}

int
program_inspect(char *const *words, struct run_program *program)
{
	int status = inspect_word(*words, program);
	struct run_program later;

	while (status == 0 && program->dpdk == DPDK_NONE && *++words != NULL)
		if (inspect_word(*words, &later) == 0 && later.dpdk != DPDK_NONE) {
			program->name = later.name;
			program->dpdk = later.dpdk;
		}
	return status;
}
