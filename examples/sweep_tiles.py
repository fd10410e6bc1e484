"""Sweep the tile sizes and buffering of a hand-written matmul, and write both reports."""

from tilecast import Queue, Tensor, mmad, sweep

M, N, K = 1024, 1024, 1024


def matmul(chip, tile_m, tile_n, tile_k, depth):
    a, b, c = (Tensor("GM", "FP16", shape, "ND") for shape in ([M, K], [K, N], [M, N]))
    corners = [(m, n) for m in range(0, M, tile_m) for n in range(0, N, tile_n)]
    for core in chip.blocks(24, "aic"):
        l1_as, l1_bs, l0_as, l0_bs = (Queue(name, depth) for name in ("L1", "L1", "L0A", "L0B"))
        for m, n in corners[core::24]:
            total = Tensor("L0C", "FP32", [tile_m, tile_n], "NZ")
            for k in range(0, K, tile_k):
                l1_a, l1_b, l0_a, l0_b = l1_as.next(), l1_bs.next(), l0_as.next(), l0_bs.next()
                l1_a.load(a[m : m + tile_m, k : k + tile_k])
                l1_b.load(b[k : k + tile_k, n : n + tile_n])
                l0_a.load(l1_a)
                l0_b.load(l1_b)
                mmad(l0_a, l0_b, total, True)()
            c[m : m + tile_m, n : n + tile_n].load(total)


sizes = [32, 64, 128, 256]
ranking = sweep(
    matmul,
    {"tile_m": sizes, "tile_n": sizes, "tile_k": sizes[1:], "depth": [1, 2]},
    chip="Ascend910B1",
)
print(ranking)
ranking.to_csv("sweep_tiles/ranking.csv")
ranking.to_html("sweep_tiles/ranking.html")
ranking.rerun(output_dir="sweep_tiles/best")
