# @package logger
name: csv
