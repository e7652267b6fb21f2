# shellcheck shell=bash disable=SC2034
# How recipes launch jobs, as in Kaldi: $cmd JOB=1:N LOG COMMAND... The option --cmd overrides this.
#
#   run.py                              this machine
#   slurm.py                            Slurm, with the settings in conf/sbatch.conf
#   slurm.py --config my.conf --mem 8G  the same, with others
#   queue.pl -q all.q                   a site's own run.pl, queue.pl or slurm.pl
cmd=run.py
