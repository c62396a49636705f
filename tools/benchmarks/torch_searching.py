"""The peers that search a scan: our U-Net in PyTorch over the whole volume, and MONAI's LUNA16 detector."""

import numpy as np
import torch

import tfnodule
from tfnodule.candidates.cropping import windowed
from tfnodule.inference.planes import mean_of_planes
from tools.benchmarks.searching import WINDOW_HU, middle_of, sample_slices
from tools.benchmarks.torch_networks import DEVICE, ON_GPU, finder, load_weights
from tools.benchmarks.turn import Inputs, Turn, laps


@torch.inference_mode()
def whole_map(inputs: Inputs) -> Turn:
    """It is given our resampling and our way of marking every second slice."""
    scan, weights = tfnodule.read_scan(inputs.largest), load_weights(inputs.work / "finder.npz")

    def mark(slices: np.ndarray) -> np.ndarray:
        height, width = slices.shape[1:]
        padded = np.pad(slices, [(0, 0), (0, -height % 8), (0, -width % 8)], "edge")
        stacks = torch.from_numpy(padded).to(DEVICE).unfold(0, 5, 2).contiguous().movedim(-1, 1)
        return (finder(weights, stacks) * 255 + 0.5).byte()[:, :height, :width].cpu().numpy()

    answer = mark(sample_slices(scan))
    return Turn(
        laps(lambda: mean_of_planes(mark, windowed(scan.resample(1.0).hu, WINDOW_HU)), 3),
        answer,
        ["torch"],
        ON_GPU,
    )


@torch.inference_mode()
def retinanet(inputs: Inputs) -> Turn:
    """With the settings of the model zoo's `lung_nodule_ct_detection`. Untrained weights take as long."""
    from monai.apps.detection.networks import retinanet_network as parts
    from monai.apps.detection.networks.retinanet_detector import RetinaNetDetector
    from monai.apps.detection.utils.anchor_utils import AnchorGeneratorWithAnchorShape
    from monai.data import MetaTensor
    from monai.networks.nets import resnet50
    from monai.transforms import ScaleIntensityRange, Spacing

    backbone = resnet50(n_input_channels=1, conv1_t_stride=(2, 2, 1), conv1_t_size=7)
    pyramid = parts.resnet_fpn_feature_extractor(backbone, 3, returned_layers=(1, 2))
    network = parts.RetinaNet(3, 1, 3, pyramid, (16, 16, 8)).to(DEVICE, memory_format=torch.channels_last_3d)
    anchors = AnchorGeneratorWithAnchorShape((1, 2, 4), ((6, 8, 4), (8, 6, 5), (10, 10, 6)))
    detector = RetinaNetDetector(network, anchors).eval()
    detector.set_box_selector_parameters(score_thresh=0.02, nms_thresh=0.22)
    detector.set_sliding_window_inferer((512, 512, 192), overlap=0.25, sw_batch_size=1, device="cpu")
    scan = middle_of(inputs)

    @torch.autocast(DEVICE, enabled=ON_GPU)
    def search() -> None:
        image = MetaTensor(scan.hu.T[None], torch.diag(torch.tensor([*scan.spacing[::-1], 1])))
        image = Spacing((0.703125, 0.703125, 1.25), dtype=np.float32)(image).as_tensor()[:, :512, :512]
        detector([ScaleIntensityRange(-1024, 300, 0, 1, clip=True)(image).to(DEVICE)], use_inferer=True)

    return Turn(laps(search, 1 + ON_GPU)[-1:], None, ["monai", "torch"], ON_GPU)
