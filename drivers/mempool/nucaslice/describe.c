/* SPDX-License-Identifier: BSD-3-Clause */
/* What DPDK says about a pool and its lcores, in the builder's terms. */
#include <fnmatch.h>
#include <stdlib.h>

#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>

#include "compat.h"
#include "pool.h"
#include "pool/sizing.h"

/* Where a stock pool wastes more of each page than this, it has no stride to keep. */
#define SLACK_SHARE 8

/* An RX ring and a TX ring of DPDK's usual size. The driver is not told the real ones. */
#define USUAL_RING_MBUFS (2 * 1024)
/* More than the driver's own tables take. */
#define STATE_BYTES_PER_OBJECT 128

/* An lcore's number says nothing about its CPU, so this goes by its cpuset. */
static void
find_users(int socket, struct nuca_pool_users *users)
{
	/* Other numbers are those of external heaps. */
	int node = socket >= 0 && socket < RTE_MAX_NUMA_NODES ? socket : NUCA_ANY_NODE;
	unsigned lcore;

	/* A program with one lcore, such as Open vSwitch, starts its workers itself, anywhere. */
	*users = (struct nuca_pool_users){.node = node, .workers_unknown = rte_lcore_count() == 1};
	RTE_LCORE_FOREACH(lcore) {
		rte_cpuset_t cpuset = rte_lcore_cpuset(lcore);

		for (unsigned cpu = 0; cpu < NUCA_MAX_CPUS; cpu++)
			users->lcore[cpu] |= CPU_ISSET(cpu, &cpuset);
	}
}

/* Under SOCKET_ID_ANY, hugepages come from where the pool's own header did. */
static int
socket_of(const struct rte_mempool *mp)
{
	return mp->socket_id == SOCKET_ID_ANY && rte_eal_has_hugepages() ? mp->mz->socket_id
									 : mp->socket_id;
}

/* No flag marks an mbuf pool, but its private area describes its elements. */
const struct rte_pktmbuf_pool_private *
nuca_mbuf_geometry(struct rte_mempool *mp)
{
	const struct rte_pktmbuf_pool_private *geometry = rte_mempool_get_priv(mp);
	size_t size;

	if (mp->private_data_size < sizeof(*geometry))
		return NULL;
	size = sizeof(struct rte_mbuf) + geometry->mbuf_priv_size;
	if (geometry->flags & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF)
		return mp->elt_size >= size ? geometry : NULL;
	size += geometry->mbuf_data_room_size;
	return mp->elt_size >= size && mp->elt_size < size + NUCA_LINE ? geometry : NULL;
}

static struct nuca_shape
shape_of(struct rte_mempool *mp, const struct nuca_settings *settings)
{
	const struct rte_pktmbuf_pool_private *mbuf = nuca_mbuf_geometry(mp);
	struct nuca_shape shape = {
		.slot = (size_t)mp->header_size + mp->elt_size + mp->trailer_size,
		.hot_count = mp->elt_size > NUCA_LINE ? 2 : 1,
		.hot = {mp->header_size, mp->header_size + NUCA_LINE},
		.align = RTE_CACHE_LINE_SIZE,
	};

	memcpy(shape.weights, settings->weights, sizeof(shape.weights));
	if (rte_mempool_get_page_size(mp, &shape.page) < 0)
		shape.page = 0;
	if (mbuf != NULL && !(mbuf->flags & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF) &&
	    mbuf->mbuf_data_room_size > RTE_PKTMBUF_HEADROOM)
		shape.hot[shape.hot_count++] = mp->header_size + sizeof(struct rte_mbuf) +
					       mbuf->mbuf_priv_size + RTE_PKTMBUF_HEADROOM;
	return shape;
}

static bool
af_xdp_needs_stride(void)
{
	struct rte_devargs *devargs;

	RTE_EAL_DEVARGS_FOREACH("vdev", devargs)
	if (strncmp(devargs->name, "net_af_xdp", strlen("net_af_xdp")) == 0)
		return !NUCA_AF_XDP_ALLOWS_GAPS;
	return false;
}

/* At first `auto` leaves gaps only where a stock pool has them too, or for the sake of colours. */
static int
choose_layout(const struct nuca_private *priv, struct nuca_builder_conf *conf)
{
	const struct nuca_settings *settings = &priv->settings;
	size_t slot = conf->shape.slot, page = conf->shape.page;
	bool slack = slot <= page && page % slot > page / SLACK_SHARE;
	bool aligned = !(priv->mp->flags & RTE_MEMPOOL_F_NO_CACHE_ALIGN);
	bool colored = priv->steering->confined && *settings->tenant == '\0';
	bool asked =
		nuca_steering_active(priv->steering) &&
		(settings->layout == NUCA_LAYOUT_CARVED || settings->layout == NUCA_LAYOUT_STRIDED);

	if (colored && settings->layout == NUCA_LAYOUT_DENSE)
		return nuca_fail(EINVAL, "NUCASLICE_COLORS needs gaps between objects, which "
					 "NUCASLICE_LAYOUT=dense forbids");
	if ((colored || asked) && conf->shape.hot_count == NUCA_HOT_LINES && af_xdp_needs_stride())
		return nuca_fail(
			EINVAL,
			"NUCASLICE_%s%s leaves gaps between mbufs, which af_xdp cannot use before DPDK 24.07",
			colored ? "COLORS" : "LAYOUT=",
			colored ? "" : nuca_layout_name(settings->layout));
	conf->carved =
		colored || (aligned && settings->layout != NUCA_LAYOUT_DENSE && (asked || slack));
	conf->budget_percent = asked || colored ? settings->budget_percent : 0;
	return 0;
}

bool
nuca_gaps_would_help(const struct nuca_private *priv)
{
	const struct nuca_builder *builder = priv->builder;
	bool claimed[NUCA_MAX_SLICES];

	/* Carving shuns the slices that are no lcore's home, unless the pool follows its CPUs. */
	return !builder->conf.carved && nuca_steering_active(priv->steering) &&
	       priv->settings.follow_ms == 0 && priv->settings.budget_percent > 0 &&
	       !af_xdp_needs_stride() && !(priv->mp->flags & RTE_MEMPOOL_F_NO_CACHE_ALIGN) &&
	       nuca_pairing_claimed(&builder->pairing, claimed) < priv->steering->slices;
}

static bool
has_room(const struct nuca_builder *carved, int socket)
{
	double each = carved->carver.pitch + STATE_BYTES_PER_OBJECT;
	void *trial = rte_malloc_socket(NULL, (size_t)(each * carved->conf.objects), 0, socket);

	rte_free(trial);
	return trial != NULL;
}

/*
 * `auto` also carves where that won the probe's trial, or where dense homes are too small, if
 * nothing can go wrong by it. A program that starts its own workers may attach an af_xdp port
 * later, and an external heap is sized for a stock pool.
 */
static int
carve_if_safe(struct nuca_private *priv)
{
	struct nuca_builder_conf conf = priv->builder->conf;
	int socket = priv->mp->socket_id;
	struct nuca_builder *carved;

	if (priv->settings.layout != NUCA_LAYOUT_AUTO || conf.users.workers_unknown ||
	    socket >= RTE_MAX_NUMA_NODES || !nuca_gaps_would_help(priv) ||
	    priv->steering->layout == NUCA_LAYOUT_DENSE)
		return 0;
	if (priv->steering->layout == NUCA_LAYOUT_AUTO &&
	    nuca_dense_share(&priv->builder->pairing) * conf.objects >= priv->lcore_objects)
		return 0;
	conf.carved = true;
	conf.budget_percent = priv->settings.budget_percent;
	carved = nuca_builder_create(&conf);
	if (carved == NULL)
		return -errno;
	if (!has_room(carved, socket)) {
		nuca_builder_free(carved);
		return 0;
	}
	nuca_builder_free(priv->builder);
	priv->builder = carved;
	return 0;
}

/* Returns why the pool is first in, first out, or NULL if it is not. */
static const char *
choose_fifo(const struct rte_mempool *mp, struct nuca_settings *settings)
{
	const char *reason = "handoff=fifo keeps the order of ring_mp_mc";

	if (settings->handoff == NUCA_HANDOFF_AUTO && mp->cache_size == 0 &&
	    fnmatch("pcap-*", mp->name, 0) == 0) {
		settings->handoff = NUCA_HANDOFF_FIFO;
		reason = "handoff is fifo, because Pktgen replays a capture in the order of its "
			 "uncached pcap-* pools";
	}
	if (settings->track == NUCA_TRACK_ON && settings->handoff == NUCA_HANDOFF_AUTO &&
	    settings->policy == NUCA_POLICY_AUTO && *settings->tenant == '\0') {
		settings->handoff = NUCA_HANDOFF_FIFO;
		reason = "handoff is fifo, so that tracking can watch a freed object for longest";
	}
	if (settings->handoff != NUCA_HANDOFF_FIFO)
		return NULL;
	settings->policy = NUCA_POLICY_SPREAD;
	return reason;
}

static int
read_settings(const char *name, const struct nuca_settings *given, struct nuca_settings *settings)
{
	int status;

	if (given != NULL) {
		*settings = *given;
		return nuca_settings_check(settings);
	}
	status = nuca_settings_from_env(settings);
	return status < 0 ? status : nuca_settings_for_pool(settings, name);
}

int
nuca_describe_pool(struct nuca_private *priv)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct rte_mempool *mp = priv->mp;
	struct nuca_builder_conf conf = {
		.settings = &priv->settings,
		.object_offset = mp->header_size,
		.objects = mp->size,
	};
	const char *fifo_reason, *platform = rte_mbuf_platform_mempool_ops();

	if (machine == NULL || read_settings(mp->name, mp->pool_config, &priv->settings) < 0)
		return -errno;
	/* Their PMDs take any mbuf pool's pool_data for their own, and would corrupt memory. */
	if (platform != NULL && fnmatch("dpaa*", platform, 0) == 0 &&
	    nuca_mbuf_geometry(mp) != NULL)
		return nuca_fail(ENOTSUP, "%s ports work only with their own mempool driver",
				 platform);
	fifo_reason = choose_fifo(mp, &priv->settings);
	conf.shape = shape_of(mp, &priv->settings);
	if (conf.shape.hot_count == NUCA_HOT_LINES)
		priv->lcore_objects = USUAL_RING_MBUFS + 2 * mp->cache_size;
	find_users(socket_of(mp), &conf.users);
	priv->steering = conf.steering = nuca_pool_steering(machine, &priv->settings, &conf.users);
	if (priv->steering == NULL || choose_layout(priv, &conf) < 0)
		return -errno;
	if (fifo_reason != NULL)
		nuca_steering_stop(priv->steering, fifo_reason);
	priv->builder = nuca_builder_create(&conf);
	return priv->builder != NULL ? carve_if_safe(priv) : -errno;
}

int
nuca_mempool_size_for(const char *name, unsigned per_lcore, int socket_id,
		      const struct nuca_settings *given)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct nuca_settings settings;
	struct nuca_pool_users users;
	struct nuca_steering *steering;
	struct nuca_pairing pairing = {0};
	int result = 0;

	if (machine == NULL || read_settings(name, given, &settings) < 0)
		return -errno;
	if (settings.handoff == NUCA_HANDOFF_FIFO)
		return 0;
	find_users(socket_id == SOCKET_ID_ANY ? (int)rte_socket_id() : socket_id, &users);
	steering = nuca_pool_steering(machine, &settings, &users);
	if (steering == NULL)
		return -errno;
	if (nuca_steering_active(steering) &&
	    (result = nuca_pairing_init(&pairing, steering, users.workers_unknown)) == 0)
		result = (int)nuca_objects_for(nuca_dense_share(&pairing), per_lcore);
	free(pairing.shares);
	nuca_steering_close(steering);
	return result;
}
