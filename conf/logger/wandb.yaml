# @package logger
name: wandb
