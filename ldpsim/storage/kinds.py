"""The classes that a protocol file may hold, and the module of each.

A class's name and its fields' names are part of the format. Its module is not.
"""

_MODULES = {
    "channels.ball": "Ball",
    "channels.bit_vector": "BitVector",
    "channels.cap": "GaussianCap",
    "channels.choice": "Cells Choice Inputs Parities",
    "channels.groups": "Groups",
    "channels.hashing": "Hadamard Hash",
    "channels.phase": "Phase",
    "channels.projective": "Projective",
    "channels.rounded": "Magnitude Magnitudes Rounded",
    "channels.subset": "Subset",
    "channels.table": "Table",
    "channels.views": "Hashed Nodes Tiles",
    "channels.walsh": "Walsh Wavelet",
    "concepts.concept_class": "ConceptClass Group",
    "concepts.examples": "Examples",
    "learning.kearns": "KearnsLearner",
    "learning.learners": "Learner Refuter",
    "protocols.protocol": "Protocol",
    "protocols.strings.heavy": "HeavyHitters",
    "server.cap": "CapDecoder",
    "server.blocks.combined": "CombinedDecoder",
    "server.blocks.groups": "GroupsDecoder Slices",
    "server.means": "MeanDecoder Scale",
    "server.projective": "ProjectiveDecoder",
    "server.ranges.boxes": "BoxDecoder",
    "server.ranges.decoders": "IntervalDecoder WrittenDecoder",
    "server.ranges.trees": "Haar Hierarchy",
    "server.ranges.waves": "Waves",
    "server.blocks.sampled": "Part SampledDecoder",
    "server.sketch": "SketchDecoder",
    "server.blocks.sources": "Source",
    "server.support": "SupportDecoder",
    "server.table": "TableDecoder",
    "server.tall": "TallDecoder",
    "workloads.numbers": "Moments Variance",
    "workloads.products": "Boxes",
    "workloads.queries": "Dense Intervals",
    "workloads.strings": "Frequencies",
    "workloads.telemetry": "Quantiles Rate",
    "workloads.workload": "Block Workload",
}

KINDS = {kind: module for module, kinds in _MODULES.items() for kind in kinds.split()}
