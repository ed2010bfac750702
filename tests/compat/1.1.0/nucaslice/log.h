/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_LOG_H
#define NUCASLICE_LOG_H

#ifdef __cplusplus
extern "C" {
#endif

enum nuca_log_level {
	NUCA_LOG_ERROR,
	NUCA_LOG_WARNING,
	NUCA_LOG_INFO,
	NUCA_LOG_DEBUG,
};

typedef void nuca_log_hook(enum nuca_log_level level, const char *message, void *context);

void nuca_set_log_hook(nuca_log_hook *hook, void *context);

const char *nuca_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
