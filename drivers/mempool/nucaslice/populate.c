/* SPDX-License-Identifier: BSD-3-Clause */
#include <math.h>

#include "pool.h"

struct population {
	struct nuca_builder *builder;
	rte_mempool_populate_obj_cb_t *add_object;
	void *context;
};

ssize_t
nuca_pool_calc_mem_size(const struct rte_mempool *mp, uint32_t objects, uint32_t page_shift,
			size_t *min_chunk_size, size_t *align)
{
	int status = nuca_pool_alloc((struct rte_mempool *)mp);
	const struct nuca_pool *pool = mp->pool_data;
	struct nuca_private *priv;
	ssize_t stock;

	if (status < 0)
		return status;
	priv = nuca_pool_private(pool);
	if (priv != NULL && priv->builder->count < mp->size)
		priv->wants_memory = true;
	stock = rte_mempool_op_calc_mem_size_default(mp, objects, page_shift, min_chunk_size,
						     align);
	if (stock <= 0 || pool->pitch == 0)
		return stock;
	/* Even the smallest zone must yield an object, or DPDK gives the whole pool up. */
	*min_chunk_size = pool->margin;
	return NUCA_MAX(stock, (ssize_t)ceil(pool->pitch * objects)) + (ssize_t)pool->margin;
}

static void
note_object(struct rte_mempool *mp, void *argument, void *object, rte_iova_t iova)
{
	const struct population *population = argument;

	population->add_object(mp, population->context, object, iova);
	nuca_builder_note(population->builder, object);
}

static int
carve(struct rte_mempool *mp, unsigned max_objects, const char *start, rte_iova_t iova,
      struct population *population)
{
	unsigned count = 0;

	for (; count < max_objects; count++) {
		void *object = nuca_builder_carve(population->builder);

		if (object == NULL)
			break;
		note_object(mp, population, object,
			    iova == RTE_BAD_IOVA ? iova : iova + (size_t)((char *)object - start));
		rte_mempool_ops_enqueue_bulk(mp, &object, 1);
	}
	return (int)count;
}

int
nuca_pool_populate(struct rte_mempool *mp, unsigned max_objects, void *start, rte_iova_t iova,
		   size_t length, rte_mempool_populate_obj_cb_t *add_object, void *context)
{
	const struct nuca_pool *pool = mp->pool_data;
	struct nuca_private *priv = nuca_pool_private(pool);
	struct population population = {.add_object = add_object, .context = context};
	int count;

	/* A failure counts as no objects: DPDK answers an error by freeing the memory twice. */
	if (priv == NULL) {
		nuca_set_error("only the process that began a pool can populate it");
		return nuca_log_pool_failure(mp, 0);
	}
	/* After a failure DPDK takes every object back, and the caller may try again. */
	if (mp->populated_size == 0)
		priv->memory_bytes = priv->builder->count = 0;
	population.builder = priv->builder;
	if (nuca_builder_survey(priv->builder, start, length) < 0)
		return nuca_log_pool_failure(mp, 0);
	if (pool->pitch > 0)
		count = carve(mp, max_objects, start, iova, &population);
	else
		count = rte_mempool_op_populate_default(mp, max_objects, start, iova, length,
							note_object, &population);
	priv->memory_bytes += count > 0 ? length : 0;
	if (count > 0 && mp->populated_size == mp->size)
		nuca_pool_complete(priv);
	return count;
}
