"""A real cluster of worker processes."""

import os

import pandas as pd
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal


def test_a_cluster_writes_one_processs_rows_even_when_a_worker_dies(trained, tmp_path):
    marker = tmp_path / "died"

    def die_once(rows):
        if rows.index[0] == 2100 and not marker.exists():
            marker.touch()
            os._exit(1)
        return rows

    lazy = trained.sampler.to_dask(5000, seed=4, conditions={"group": "b"}, partition_rows=700)
    assert lazy.npartitions == 8
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster,
        Client(cluster),
    ):
        lazy.map_partitions(die_once, meta=lazy._meta).to_parquet(tmp_path / "rows")
    assert marker.exists()
    written = pd.read_parquet(tmp_path / "rows").sort_index().reset_index(drop=True)
    assert_frame_equal(written, trained.sampler.sample(5000, seed=4, conditions={"group": "b"}))
