"""Runs a command on two logical CPUs, which must be set up before TensorFlow starts."""

import sys

import tensorflow as tf

from tfnodule.commands.app import run
from tfnodule.training.devices import Devices

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_visible_devices([cpu])
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
assert isinstance(Devices.detect().strategy, tf.distribute.MirroredStrategy)
assert Devices.detect().strategy.num_replicas_in_sync == 2
sys.exit(run(sys.argv[1:]))
