/* SPDX-License-Identifier: BSD-3-Clause */
#include "describe.h"

#include <fnmatch.h>
#include <stdlib.h>

#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "bypass.h"
#include "compat.h"
#include "pool/sizing.h"

/* Where a stock pool wastes more of each page than this, it has no stride to keep. */
#define SLACK_SHARE 8

/* An RX ring and a TX ring of DPDK's usual size. The driver is not told the real ones. */
#define USUAL_RING_MBUFS (2 * 1024)
/* More than the driver's own tables take. */
#define STATE_BYTES_PER_OBJECT 128

/* The node that the objects will be on, as far as DPDK can tell. */
static int
node_of(int socket)
{
	/* Other numbers are those of external heaps. */
	return socket >= 0 && socket < RTE_MAX_NUMA_NODES ? socket : NUCA_ANY_NODE;
}

/* An lcore's number says nothing about its CPU, so this goes by its cpuset. */
static void
find_users(int socket, struct nuca_pool_users *users)
{
	unsigned lcore;

	/* A program with one lcore, such as Open vSwitch, starts its workers itself, anywhere. */
	*users = (struct nuca_pool_users){.node = node_of(socket),
					  .workers_unknown = rte_lcore_count() == 1};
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

static bool
pages_have_slack(const struct nuca_shape *shape)
{
	return shape->slot <= shape->page && shape->page % shape->slot > shape->page / SLACK_SHARE;
}

/* At first `auto` leaves gaps only where a stock pool has them too, or for the sake of colours. */
static int
choose_layout(const struct nuca_creation *creation, struct nuca_builder_conf *conf)
{
	const struct nuca_settings *settings = &creation->settings;
	bool aligned = !(creation->mp->flags & RTE_MEMPOOL_F_NO_CACHE_ALIGN);
	bool colored = creation->steering->confined && *settings->tenant == '\0';
	bool asked =
		settings->layout == NUCA_LAYOUT_CARVED && nuca_steering_active(creation->steering);

	if (colored && settings->layout == NUCA_LAYOUT_DENSE)
		return nuca_fail(EINVAL, "NUCASLICE_COLORS needs gaps between objects, which "
					 "NUCASLICE_LAYOUT=dense forbids");
	if ((colored || asked) && conf->shape.hot_count == NUCA_HOT_LINES && af_xdp_needs_stride())
		return nuca_fail(EINVAL,
				 "%s leaves gaps between mbufs, which af_xdp cannot use "
				 "before DPDK 24.07",
				 colored ? "NUCASLICE_COLORS" : "NUCASLICE_LAYOUT=carved");
	conf->carved = colored || (aligned && settings->layout != NUCA_LAYOUT_DENSE &&
				   (asked || pages_have_slack(&conf->shape)));
	conf->budget_percent = asked || colored ? settings->budget_percent : 0;
	return 0;
}

bool
nuca_gaps_would_help(const struct nuca_creation *creation)
{
	const struct nuca_builder *builder = creation->builder;

	/* A pool that follows its CPUs is carved for every slice alike. */
	return !builder->conf.carved && nuca_steering_active(creation->steering) &&
	       creation->settings.follow_ms == 0 && creation->settings.budget_percent > 0 &&
	       !af_xdp_needs_stride() && !(creation->mp->flags & RTE_MEMPOOL_F_NO_CACHE_ALIGN) &&
	       nuca_carving_enlarges_homes(&builder->pairing);
}

static bool
has_room(const struct nuca_builder *carved, int socket)
{
	double each = carved->carver.pitch + STATE_BYTES_PER_OBJECT;
	void *trial = rte_malloc_socket(
		NULL, (size_t)(each * carved->conf.objects) + NUCA_EMPTY_CACHES_BYTES, 0, socket);

	rte_free(trial);
	return trial != NULL;
}

/*
 * `auto` also carves where dense homes are too small, if nothing can go wrong by it. A program that
 * starts its own workers may attach an af_xdp port later, and an external heap is sized for a stock
 * pool.
 */
static int
carve_for_small_homes(struct nuca_creation *creation)
{
	struct nuca_builder_conf conf = creation->builder->conf;
	int socket = creation->mp->socket_id;
	struct nuca_builder *carved;

	if (creation->settings.layout != NUCA_LAYOUT_AUTO || conf.users.workers_unknown ||
	    socket >= RTE_MAX_NUMA_NODES || !nuca_gaps_would_help(creation) ||
	    nuca_dense_share(&creation->builder->pairing) * conf.objects >= creation->lcore_objects)
		return 0;
	conf.carved = true;
	conf.budget_percent = creation->settings.budget_percent;
	carved = nuca_builder_create(&conf);
	if (carved == NULL)
		return -errno;
	if (!has_room(carved, socket)) {
		nuca_builder_free(carved);
		return 0;
	}
	nuca_builder_free(creation->builder);
	creation->builder = carved;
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
nuca_describe_pool(struct nuca_creation *creation)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct rte_mempool *mp = creation->mp;
	struct nuca_builder_conf conf = {
		.settings = &creation->settings,
		.object_offset = mp->header_size,
		.objects = mp->size,
		.fixed_bytes = mp->cache_size > 0 ? NUCA_EMPTY_CACHES_BYTES : 0,
	};
	const char *fifo_reason;

	if (machine == NULL || read_settings(mp->name, mp->pool_config, &creation->settings) < 0)
		return -errno;
	fifo_reason = choose_fifo(mp, &creation->settings);
	conf.shape = shape_of(mp, &creation->settings);
	if (conf.shape.hot_count == NUCA_HOT_LINES)
		creation->lcore_objects = USUAL_RING_MBUFS + 2 * mp->cache_size;
	find_users(socket_of(mp), &conf.users);
	creation->steering = conf.steering =
		nuca_pool_steering(machine, &creation->settings, &conf.users);
	if (creation->steering == NULL || choose_layout(creation, &conf) < 0)
		return -errno;
	if (fifo_reason != NULL)
		nuca_steering_stop(creation->steering, fifo_reason);
	creation->builder = nuca_builder_create(&conf);
	return creation->builder != NULL ? carve_for_small_homes(creation) : -errno;
}

static int
size_for(const struct nuca_steering *steering, bool workers_unknown, unsigned per_lcore)
{
	struct nuca_pairing pairing;
	int result;

	if (!nuca_steering_active(steering))
		return 0;
	result = nuca_pairing_init(&pairing, steering, workers_unknown);
	if (result == 0)
		result = (int)nuca_objects_for(nuca_dense_share(&pairing), per_lcore);
	free(pairing.shares);
	return result;
}

int
nuca_mempool_size_for(const char *name, unsigned per_lcore, int socket_id,
		      const struct nuca_settings *given)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct nuca_settings settings;
	struct nuca_pool_users users;
	struct nuca_steering *steering;
	int result;

	if (machine == NULL || read_settings(name, given, &settings) < 0)
		return -errno;
	if (settings.handoff == NUCA_HANDOFF_FIFO)
		return 0;
	find_users(socket_id == SOCKET_ID_ANY ? (int)rte_socket_id() : socket_id, &users);
	steering = nuca_pool_steering(machine, &settings, &users);
	if (steering == NULL)
		return -errno;
	result = size_for(steering, users.workers_unknown, per_lcore);
	nuca_steering_close(steering);
	return result;
}
