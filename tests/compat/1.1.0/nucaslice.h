/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_H
#define NUCASLICE_H

#include <nucaslice/arena.h>
#include <nucaslice/flow.h>
#include <nucaslice/log.h>
#include <nucaslice/packet.h>
#include <nucaslice/profile.h>
#include <nucaslice/settings.h>
#include <nucaslice/tenant.h>

#if defined(__cplusplus) && __cplusplus >= 201703L
#include <nucaslice/arena.hpp>
#endif

#if defined(RTE_VER_YEAR) && __has_include(<nucaslice/mempool.h>)
#include <nucaslice/flow_dpdk.h>
#include <nucaslice/mempool.h>
#endif

#endif
