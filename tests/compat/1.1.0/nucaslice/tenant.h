/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_TENANT_H
#define NUCASLICE_TENANT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct nuca_tenant;

struct nuca_tenant *nuca_tenant_open(const char *name);
void nuca_tenant_close(struct nuca_tenant *tenant);

uint64_t nuca_tenant_colors(const struct nuca_tenant *tenant);

void nuca_tenant_report_misses(struct nuca_tenant *tenant, uint64_t misses, uint64_t accesses);

void nuca_tenant_report_latency(struct nuca_tenant *tenant, double latency);

#ifdef __cplusplus
}
#endif

#endif
