"""Fits a cloud of points to the surface of a mesh, by the gradient of their chamfer distance.

python samples/chamfer_fit.py [MESH]
"""

import sys
from pathlib import Path

import torch
from torch import Tensor

import mortree


def chamfer(one: Tensor, other: Tensor) -> Tensor:
    """For two clouds, or two batches of them."""
    there, back = mortree.knn(other, one).distances, mortree.knn(one, other).distances
    return there.square().mean() + back.square().mean()


def main(path: str | Path) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() and mortree.cuda_available() else "cpu"
    vertices = mortree.load(path, like=torch.empty(0, device=device)).vertices
    target = vertices[mortree.farthest_points(vertices, min(2048, len(vertices)))]
    target = (target - target.mean(0)) / target.std(0).max()

    cloud = torch.randn(2048, 3, device=device, requires_grad=True)
    optimizer = torch.optim.Adam([cloud], lr=0.03)
    for step in range(201):
        loss = chamfer(cloud, target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"chamfer distance after {step} steps: {loss.item():.2e}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1] / "data/knot.ply")
