/* SPDX-License-Identifier: BSD-3-Clause */
/* The reader of profiles. */
#include "fuzz_profile.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	if (text != NULL)
		check_profile(nuca_profile_parse("input", text));
	free(text);
	return 0;
}
