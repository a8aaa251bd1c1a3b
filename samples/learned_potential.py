"""Molecular dynamics with a small learned potential. On a GPU, each step is one CUDA graph.

    python samples/learned_potential.py [STEPS]

A network learns the forces of a Morse crystal, which takes second derivatives through the neighbour
list. It then drives that crystal, with forces and stress by autograd.
"""

import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn

import mortree

CUTOFF, TIME_STEP = 1.6, 0.005
Model = Callable[[mortree.Pairs, int], Tensor]


def envelope(distances: Tensor) -> Tensor:
    """Zero at the cutoff, which is where the padding lies, so no mask is needed."""
    return (1 - (distances / CUTOFF) ** 2) ** 2


def morse(pairs: mortree.Pairs, _: int) -> Tensor:
    decay = torch.exp(-3 * (pairs.distances - 1.1))
    return ((decay**2 - 2 * decay) * envelope(pairs.distances)).sum()


class Potential(nn.Module):
    """Each atom's energy is a function of sums over its neighbours."""

    def __init__(self, features: int = 12) -> None:
        super().__init__()
        self.shells = nn.Parameter(torch.linspace(0.6, CUTOFF, features))
        self.linear = nn.Linear(features, 1)
        self.hidden = nn.Sequential(nn.Linear(features, 16), nn.SiLU(), nn.Linear(16, 1))

    def forward(self, pairs: mortree.Pairs, atoms: int) -> Tensor:
        distances = pairs.distances[:, None]
        of_pairs = 8 * torch.exp(-30 * (distances - self.shells) ** 2) * envelope(distances)
        sums = of_pairs.new_zeros(atoms, len(self.shells)).index_add(
            0, pairs.edge_index[0], of_pairs
        )
        return (self.linear(sums) + 0.1 * self.hidden(sums / 8)).sum()


def evaluate(
    model: Model, positions: Tensor, cell: Tensor, *, is_training: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """The energy, the forces and the stress, which is the derivative by a strain of all."""
    positions = positions.detach().requires_grad_()
    strain = torch.zeros_like(cell, requires_grad=True)
    # With a capacity nothing waits for the GPU. If it is too small, the energy is NaN.
    pairs = mortree.neighbor_list(
        positions + positions @ strain, CUTOFF, cell + cell @ strain, capacity=24 * len(positions)
    )
    energy = model(pairs, len(positions))
    slope, virial = torch.autograd.grad(energy, (positions, strain), create_graph=is_training)
    return energy, -slope, virial / cell.diagonal().prod()


def crystal(cells: int, device: str) -> tuple[Tensor, Tensor]:
    """Face-centred cubic."""
    sites = torch.cartesian_prod(*[torch.arange(2 * cells)] * 3)
    return 0.75 * sites[sites.sum(1) % 2 == 0].to(device), 1.5 * cells * torch.eye(3, device=device)


def train(device: str) -> Potential:
    model, (sites, cell) = Potential(), crystal(2, device)
    model.to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(150):
        positions = sites + 0.05 * torch.randn_like(sites)
        wanted = evaluate(morse, positions, cell)[1]
        error = (evaluate(model, positions, cell, is_training=True)[1] - wanted).square().mean()
        optimizer.zero_grad()
        error.backward()
        optimizer.step()
    print(f"relative error of the forces: {(error / wanted.square().mean()).sqrt().item():.3f}")
    model.requires_grad_(False)
    return model


def captured(step: Callable[[], None]) -> torch.cuda.CUDAGraph:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()  # PyTorch sets some of its own operations up at their first call.
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph


def main(steps: int) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() and mortree.cuda_available() else "cpu"
    model, (positions, cell) = train(device), crystal(3, device)
    velocities = 0.3 * torch.randn_like(positions)
    energy, forces, stress = (each.detach() for each in evaluate(model, positions, cell))

    def step() -> None:
        velocities.add_(forces, alpha=TIME_STEP / 2)
        positions.add_(velocities, alpha=TIME_STEP)
        for kept, new in zip(
            (energy, forces, stress), evaluate(model, positions, cell), strict=True
        ):
            kept.copy_(new.detach())
        velocities.add_(forces, alpha=TIME_STEP / 2)

    heat = velocities.square().sum().item() / 2
    start = energy.item() + heat
    advance = captured(step).replay if device == "cuda" else step
    for _ in range(steps):
        advance()
    drift = (energy.item() + velocities.square().sum().item() / 2 - start) / heat
    print(f"pressure of the forces: {-stress.trace().item() / 3:.3f}")
    print(f"drift of the energy, as a share of the heat: {drift:.1e}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
