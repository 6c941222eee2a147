# Every worker goes wrong once, each in its own way. Use it to practise retry, skip and abort.
talos: v1.13.2
kubernetes: v1.33.4
nodes:
  - { name: cp, role: controlplane }
  - { name: rolls-back, role: worker, fault: rollback }
  - { name: bad-disk, role: worker, fault: install-fails }
  - { name: stays-off, role: worker, fault: never-returns }
  - { name: hangs, role: worker, fault: hangs-in-shutdown }
