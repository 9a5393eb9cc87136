{{- if not .Values.database.existingSecret }}
{{- $self := list $ "postgres" -}}
{{ include "kubefirm.service" $self }}
  ports: [{name: postgres, port: 5432, targetPort: postgres}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "kubefirm.metadata" $self | nindent 2 }}
spec:
  serviceName: kubefirm-postgres
  replicas: 1
  {{- include "kubefirm.template" (append $self 999) | nindent 2 }}
      automountServiceAccountToken: false
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
      containers:
        - name: postgres
          image: {{ .Values.postgres.image | quote }}
          command:
            - bash
            - -c
            - | {{- .Files.Get "files/start-postgres.sh" | trim | nindent 14 }}
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data}
            - {name: PGHOST, value: /run/postgresql}
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: kubefirm-postgres, key: password}}
          ports: [{name: postgres, containerPort: 5432}]
          resources: {{ toJson .Values.postgres.resources }}
          {{- include "kubefirm.restricted" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: socket, mountPath: /run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
          # Recovery after a crash can take long, and killing it only starts it over.
          startupProbe:
            exec: {command: [pg_isready, --username=kubefirm]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 3600
          livenessProbe:
            tcpSocket: {port: postgres}
            periodSeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            exec: {command: [pg_isready, --username=kubefirm]}
            timeoutSeconds: 5
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.postgres.storage | quote }}}}
        {{- with .Values.postgres.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}
