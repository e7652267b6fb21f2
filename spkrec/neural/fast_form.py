"""The fast form of a speaker network. It is prepared from the user's own file at its first use, and kept in the cache.

Only campplus has one. We have measured that it keeps its error rates, and we cannot know that of other networks.
"""

import hashlib
import logging
from functools import cache

import numpy as np

from spkrec.arrays import unit_length
from spkrec.cache import cached_bytes, user_folder
from spkrec.errors import SpkrecError
from spkrec.neural import graphs
from spkrec.neural.network import Network
from spkrec.neural.speaker_network import SpeakerNetwork

log = logging.getLogger(__name__)

RECIPE = 2  # raise it when the graph changes, so that no old one is taken from the cache
# The first numbers of campplus's probe vector. They identify it in every export, whatever its bytes.
CAMPPLUS_PROBE, PROBE_TOLERANCE = (0.64, -0.55, 1.01, -0.44, 0.80, 0.02, 0.87, 1.62), 0.05
MEASURING_SEEDS, CHECKING_SEEDS = range(16), range(16, 20)  # of simulated utterances
LEAST_COSINE = 0.97  # to the float vectors. A right graph gives over 0.99, and a wrong one far less.
NO_GRAPH = b""


def fast_network(content: bytes) -> Network:
    """The model in its fast form if it has one, and otherwise as it is."""
    try:
        network = Network(content, _fast_graph(content))
        cause = "no 8-bit graph with the same vectors could be made of this file"
    except SpkrecError as error:  # if the model itself is at fault, the next line says so
        network = Network(content)
        cause = f"this version of ONNX Runtime rejects the 8-bit graph ({str(error.__cause__ or error)[:200]})"
    if not network.is_fast_form and _is_campplus(network):
        log.warning("campplus runs in float, at half the usual speed, because %s. `exact` hides this warning.", cause)
    return network


def _fast_graph(content: bytes) -> bytes:
    signed_weights = multiplies_signed_weights()
    key = hashlib.sha256(content).hexdigest(), RECIPE, signed_weights
    return cached_bytes("network", key, lambda: _prepared(content, signed_weights))


@cache
def multiplies_signed_weights() -> bool:
    """Whether this processor gets 8-bit products right with signed weights, which is the fastest way.

    An x86 processor without VNNI adds pairs of such products in 16 bits, where large ones overflow without any sign.
    """
    size = 64
    graph = cached_bytes("product", RECIPE, graphs.integer_product)
    codes, weights = np.full((size, size), 255, np.uint8), np.full((size, size), 127, np.int8)
    (product,) = Network(graph).run({"codes": codes, "weights": weights})
    return bool((product == size * 255 * 127).all())


def _prepared(content: bytes, signed_weights: bool) -> bytes:
    exact = Network(content)
    if not _is_campplus(exact):
        return NO_GRAPH
    from spkrec.neural.babble import babble
    from spkrec.neural.campplus import read_layers
    from spkrec.neural.fast_campplus import eight_bit_graph

    log.info("preparing the fast form of the network. It is kept in %s, if that can be written.", user_folder())
    original, model = SpeakerNetwork(exact), graphs.parse(content)
    utterances = [original.features(babble(seed)) for seed in MEASURING_SEEDS]
    try:
        graph = eight_bit_graph(model, read_layers(model), utterances, signed_weights)
    except ValueError:  # the same weights, in a graph of another form
        return NO_GRAPH
    fast = SpeakerNetwork(Network(content, graph))
    for samples in map(babble, CHECKING_SEEDS):
        if not unit_length(fast.vector(samples)) @ unit_length(original.vector(samples)) > LEAST_COSINE:
            return NO_GRAPH
    return graph


def _is_campplus(model: Network) -> bool:
    if model.metadata.get("framework") != "3d-speaker":
        return False
    vector = SpeakerNetwork(model).probe_vector()[: len(CAMPPLUS_PROBE)]
    return vector.shape == np.shape(CAMPPLUS_PROBE) and np.allclose(
        vector, CAMPPLUS_PROBE, rtol=0, atol=PROBE_TOLERANCE
    )
