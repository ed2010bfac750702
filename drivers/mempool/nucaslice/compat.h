/* SPDX-License-Identifier: BSD-3-Clause */
/* Everything that differs between the DPDK releases that we build against, 22.11 onwards. */
#ifndef NUCA_COMPAT_H
#define NUCA_COMPAT_H

#include <rte_mempool.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#define NUCA_DPDK_SINCE(year, month) (RTE_VERSION >= RTE_VERSION_NUM(year, month, 0, 0))

/* Before this, af_xdp sizes its UMEM for objects that lie back to back. */
#define NUCA_AF_XDP_ALLOWS_GAPS NUCA_DPDK_SINCE(24, 7)

#if NUCA_DPDK_SINCE(23, 3)
#define NUCA_TEL_UINT RTE_TEL_UINT_VAL
#define nuca_tel_dict_uint rte_tel_data_add_dict_uint
#define nuca_tel_array_uint rte_tel_data_add_array_uint
#else
#define NUCA_TEL_UINT RTE_TEL_U64_VAL
#define nuca_tel_dict_uint rte_tel_data_add_dict_u64
#define nuca_tel_array_uint rte_tel_data_add_array_u64
#endif

/*
 * Sets a cache's size and the length past which it is flushed, and returns the old such length.
 * 26.11 is to remove that. In 26.07 the mempool goes by the size alone, but the sxe2 PMD does not.
 */
static inline uint32_t
nuca_cache_resize(struct rte_mempool_cache *cache, uint32_t size, uint32_t threshold)
{
	cache->size = size;
#if NUCA_DPDK_SINCE(26, 11)
	return threshold;
#else
	return __atomic_exchange_n(&cache->flushthresh, threshold, __ATOMIC_RELAXED);
#endif
}

#endif
