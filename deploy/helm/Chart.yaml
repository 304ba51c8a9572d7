apiVersion: v2
name: warmset
description: A dataset hub with a managed NFS cache
version: 0.1.0
appVersion: "0.1.0"
