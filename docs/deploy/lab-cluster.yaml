# caretune on a lab's own Linux machines, over ssh. Run `ray up docs/deploy/lab-cluster.yaml` from the checkout's root.
# Each machine needs rsync, and the same python3.14 (to the patch) with its venv module.
cluster_name: caretune-lab

provider:
  type: local
  head_ip: 192.0.2.10  # EDIT
  worker_ips: [192.0.2.11, 192.0.2.12]  # EDIT

auth:
  ssh_user: researcher  # EDIT
  ssh_private_key: ~/.ssh/caretune  # EDIT: Ray copies it to the head, so use a key made for this alone.

file_mounts:
  ~/caretune-source/datasets: ./datasets
  ~/caretune-source/models: ./models
  ~/caretune-source/tuning: ./tuning
  ~/caretune-source/pyproject.toml: ./pyproject.toml
  ~/caretune-source/constraints.txt: ./constraints.txt
  ~/caretune-source/README.md: ./README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - test -x ~/caretune-venv/bin/pip || python3.14 -m venv --clear ~/caretune-venv
  - grep -q caretune-venv ~/.bashrc || echo 'export PATH=~/caretune-venv/bin:$PATH RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
  - ~/caretune-venv/bin/pip install -c ~/caretune-source/constraints.txt ~/caretune-source

# `ray stop` ends every Ray process that this user has on the machine.
head_start_ray_commands:
  - ray stop
  # Under Ray's default autoscaler, some of a fixed list of workers never start.
  - RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
